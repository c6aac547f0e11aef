package transport

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
)

// Handler answers the calls of one connection.
type Handler interface {
	// Handle runs on a goroutine of its own, and returns the call's status.
	Handle(*ServerStream) error
	// Close is called when the connection has ended. Its calls are cancelled by then, but may still run.
	Close()
}

// Server serves one listener.
type Server struct {
	log     *slog.Logger
	stop    context.CancelFunc
	running sync.WaitGroup
}

const (
	// prefaceTimeout ends a connection on which nothing is said.
	prefaceTimeout = 2 * time.Minute
	// acceptPause is the wait after a failure to accept, such as for lack of file descriptors.
	acceptPause = 50 * time.Millisecond
)

// Serve accepts connections until Stop. It calls open for each that speaks HTTP/2: the CLI first makes one that says nothing.
func Serve(listener net.Listener, log *slog.Logger, open func(net.Conn) Handler) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{log: log, stop: func() { stop(); _ = listener.Close() }}
	s.running.Go(func() {
		for failing := false; ; {
			accepted, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err == nil:
				s.running.Go(func() { s.serve(ctx, accepted, open) })
			case !failing:
				log.Error("cannot accept a connection, and will keep trying", "error", err)
			default:
				time.Sleep(acceptPause)
			}
			failing = err != nil
		}
	})
	return s
}

// Stop closes the listener and every connection, and waits until their handlers have returned.
func (s *Server) Stop() {
	s.stop()
	s.running.Wait()
}

func (s *Server) serve(ctx context.Context, accepted net.Conn, open func(net.Conn) Handler) {
	defer func() { _ = accepted.Close() }()
	defer context.AfterFunc(ctx, func() { _ = accepted.Close() })()
	preface := make([]byte, len(http2.ClientPreface))
	_ = accepted.SetReadDeadline(time.Now().Add(prefaceTimeout))
	if _, err := io.ReadFull(accepted, preface); err != nil || string(preface) != http2.ClientPreface {
		return
	}
	if greet(accepted, "") != nil { // now, since open may take longer than a client waits for this
		return
	}
	handler := open(accepted)
	defer handler.Close()
	socket, err := takeOver(accepted)
	if err != nil {
		s.log.Error("dropped a connection", "error", err)
		return
	}
	c := &serverConn{conn: newConn(socket), handler: handler, workers: newWorkers(&s.running)}
	defer c.workers.dismiss()
	defer c.end(errCancelled)
	defer context.AfterFunc(ctx, func() { c.end(errCancelled) })()
	_ = c.read(c)
}

type serverConn struct {
	*conn
	handler Handler
	workers *workers
	newest  uint32
}

func (c *serverConn) gotHeaders(id uint32, h *headers) {
	if id > c.newest {
		c.newest = id
		call := &ServerStream{Path: h.path, Metadata: h.metadata, contentType: h.contentType}
		c.add(context.Background(), &call.stream, id)
		call.callCtx, call.cancel = context.WithCancelCause(context.Background())
		c.workers.do(func() { call.finish(c.handler.Handle(call)) })
	}
	if s := c.streams[id]; s != nil && h.last {
		s.gotLast = true
		c.gotLastData(s)
	}
}

func (*serverConn) gotLastData(s *stream) { s.stopReceiving(io.EOF) }

func (*serverConn) goesAway(uint32) {}
