// Package transport carries gRPC calls as raw bytes, between processes on one machine.
//
// A plan makes thousands of small calls, and each wakes the relay from sleep. What a call costs is therefore
// the goroutines and threads that it wakes. Here one goroutine reads each connection, and whoever has something
// to send writes it. grpc-go's own client and server took more than twice the CPU for a large plan.
//
// HTTP/2's frames and header compression are those of x/net. There is no TLS, compression, retry or reconnect.
// Deadlines are not sent: a caller that gives up resets its stream, and that cancels the call.
package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"net"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// window is how much a peer may send ahead, on a connection and on each stream.
	window = 16 << 20
	// bufferSize saves system calls on large messages. A run has many connections, each with a buffer both ways.
	bufferSize = 64 << 10

	// These hold in HTTP/2 until a peer says otherwise.
	defaultWindow, defaultFrameSize, defaultTableSize = 65535, 16384, 4096
)

// conn is what the two ends of an HTTP/2 connection have in common.
type conn struct {
	socket *socket
	// framer reads the socket, on the connection's goroutine, and writes to out, under mu.
	framer *http2.Framer
	// decoder adds to headers.
	decoder *hpack.Decoder
	headers headers

	mu sync.Mutex
	output
	streams map[uint32]*stream
	// ended is set once the connection has ended. It is the error of every call from then on.
	ended error
	// spent is set when no new stream may be opened.
	spent bool
	// sendWindow is how much the peer will take now, and streamWindow how much on a new stream.
	sendWindow, streamWindow int
	// maxStreams is how many calls the peer takes at once. It is 0 until its first settings have come, which sets settled.
	maxStreams uint32
	settled    bool
	// received counts the bytes that have not been given back to the peer's window.
	received uint32
	// changed, if anybody waits, is closed when there may be room to send.
	changed chan struct{}
	ping    heldPing
}

func newConn(socket *socket) *conn {
	c := &conn{socket: socket, streams: map[uint32]*stream{}, sendWindow: defaultWindow, streamWindow: defaultWindow}
	c.decoder = hpack.NewDecoder(defaultTableSize, c.headers.add)
	c.decoder.SetMaxStringLength(maxHeadersSize)
	c.framer = http2.NewFramer(&c.out, bufio.NewReaderSize(socket, bufferSize))
	c.framer.SetMaxReadFrameSize(defaultFrameSize)
	c.framer.SetReuseFrames()
	return c
}

// greet sends the frames with which either end begins. A new socket has room for them.
func greet(to net.Conn, preface string) error {
	greeting := bytes.NewBufferString(preface)
	framer := http2.NewFramer(greeting, nil)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	_ = framer.WriteWindowUpdate(0, window-defaultWindow)
	_, err := greeting.WriteTo(to)
	return err
}

// side is what only a client, or only a server, does. Its methods are called under the connection's lock.
type side interface {
	gotHeaders(id uint32, h *headers)
	// gotLastData is told of a stream that the peer has ended with data.
	gotLastData(*stream)
	// goesAway is told that the peer takes no new streams, and none after id.
	goesAway(id uint32)
}

// read handles frames until the connection fails.
func (c *conn) read(own side) error {
	for {
		frame, err := c.framer.ReadFrame()
		c.mu.Lock()
		if err = cmp.Or(c.ended, err); err == nil {
			err = c.handle(frame, own)
		}
		if c.flush(); c.out.Len() > window {
			err = errors.New("the peer sends, but does not read")
		} else if c.spent && len(c.streams) == 0 {
			err = errors.New("it takes no more calls") // a server that stops gracefully waits for this
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (c *conn) handle(frame http2.Frame, own side) error {
	id := frame.Header().StreamID
	s := c.streams[id]
	switch frame := frame.(type) {
	case *http2.DataFrame:
		if c.received += frame.Length; c.received >= window/4 {
			_ = c.framer.WriteWindowUpdate(0, c.received)
			c.received = 0
		}
		if s == nil {
			return nil
		}
		if err := s.take(frame); err != nil || !s.gotLast {
			return err
		}
		own.gotLastData(s)
	case *http2.WindowUpdateFrame:
		if id == 0 {
			c.sendWindow += int(frame.Increment)
		} else if s != nil {
			s.sendWindow += int(frame.Increment)
		}
		c.wake()
	case *http2.RSTStreamFrame:
		if s != nil {
			s.end(errorOfReset(frame.ErrCode))
		}
	case *http2.GoAwayFrame:
		own.goesAway(frame.LastStreamID)
	case *http2.PingFrame:
		if !frame.IsAck() {
			c.holdPing(frame.Data)
		}
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			return c.settle(frame)
		}
	case fragment:
		complete, err := c.decode(frame)
		if complete == nil || err != nil {
			return err
		}
		own.gotHeaders(id, complete)
	}
	return nil
}

func (c *conn) settle(frame *http2.SettingsFrame) error {
	if !c.settled {
		c.settled, c.maxStreams = true, math.MaxUint32
	}
	defer c.wake()
	err := frame.ForeachSetting(func(setting http2.Setting) error {
		switch setting.ID {
		case http2.SettingInitialWindowSize:
			for _, s := range c.streams {
				s.sendWindow += int(setting.Val) - c.streamWindow
			}
			c.streamWindow = int(setting.Val)
		case http2.SettingMaxConcurrentStreams:
			c.maxStreams = setting.Val
		}
		return setting.Valid()
	})
	return errors.Join(err, c.framer.WriteSettingsAck())
}

// end closes the connection, and fails its calls with cause.
func (c *conn) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended != nil {
		return
	}
	c.ended = cause
	for _, s := range c.streams {
		s.end(cause)
	}
	c.dropPing()
	c.wake()
	_ = c.socket.Close()
}

// await releases mu until there may be room to send, or ctx ends.
func (c *conn) await(ctx context.Context) {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	changed := c.changed
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (c *conn) wake() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}
