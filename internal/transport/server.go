package transport

import (
	"context"
	"errors"
	"io"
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
func Serve(listener net.Listener, open func(net.Conn) Handler) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{stop: func() { stop(); _ = listener.Close() }}
	s.running.Go(func() {
		for {
			accepted, err := listener.Accept()
			if err == nil {
				s.running.Go(func() { s.serve(ctx, accepted, open) })
			} else if errors.Is(err, net.ErrClosed) {
				return
			} else {
				time.Sleep(acceptPause)
			}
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
	handler := open(accepted)
	defer handler.Close()
	socket, err := takeOver(accepted)
	if err != nil {
		return
	}
	c, workers, newest := newConn(socket), newWorkers(&s.running), uint32(0)
	defer workers.dismiss()
	defer c.end(errCancelled)
	defer context.AfterFunc(ctx, func() { c.end(errCancelled) })()
	c.greet("")
	_ = c.read(func(frame http2.Frame) error {
		id := frame.Header().StreamID
		if headers, ok := frame.(*http2.MetaHeadersFrame); ok && id > newest && c.ended == nil {
			newest = id
			call := c.accept(headers)
			workers.do(func() { call.finish(handler.Handle(call)) })
		}
		if call := c.streams[id]; call != nil && call.gotLast {
			call.stopReceiving(io.EOF)
		}
		return nil
	})
}

// ServerStream is a call that this process answers.
type ServerStream struct {
	stream
	Path     string
	Metadata Metadata
	// Header goes with the first reply, and Trailer with the status. They are the handler's to set.
	Header, Trailer Metadata
	// Sending, if the handler sets it, is shown each reply.
	Sending func(message []byte)

	contentType string
	sentHeader  bool
}

func (c *conn) accept(frame *http2.MetaHeadersFrame) *ServerStream {
	s := &ServerStream{Path: valueIn(frame, ":path"), contentType: valueIn(frame, typeField)}
	ctx, cancel := context.WithCancel(context.Background())
	c.add(ctx, &s.stream, frame.StreamID)
	s.Metadata, s.cancel, s.gotLast = metadataIn(frame), cancel, frame.StreamEnded()
	return s
}

// Context ends when the caller cancels or disconnects, or the handler has returned.
func (s *ServerStream) Context() context.Context { return s.ctx }

func (s *ServerStream) responseFields() Metadata {
	return Metadata{{Name: ":status", Value: "200"}, {Name: typeField, Value: s.contentType}}
}

func (s *ServerStream) writeHeader() {
	if !s.sentHeader && s.ended == nil {
		s.sentHeader = true
		s.conn.writeHeaders(s.id, false, s.responseFields(), s.Header)
	}
}

// SendHeader sends Header ahead of the first reply.
func (s *ServerStream) SendHeader() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.writeHeader()
	s.conn.flush()
}

// Send sends a reply now.
func (s *ServerStream) Send(message []byte) error {
	defer s.Flush()
	return s.SendLast(message)
}

// SendLast may keep the reply until the handler returns, so that it goes in one write with the status.
func (s *ServerStream) SendLast(message []byte) error {
	if s.Sending != nil {
		s.Sending(message)
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.writeHeader()
	return s.write(message, false)
}

func (s *ServerStream) finish(result error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.flush()
	if s.ended != nil {
		return
	}
	if s.sentHeader || len(s.Header) > 0 {
		s.writeHeader()
		c.writeHeaders(s.id, true, fieldsOf(result), s.Trailer)
	} else {
		c.writeHeaders(s.id, true, s.responseFields(), fieldsOf(result), s.Trailer)
	}
	if !s.gotLast {
		_ = c.framer.WriteRSTStream(s.id, http2.ErrCodeNo) // the caller need not send the rest
	}
	s.end(errCancelled)
}
