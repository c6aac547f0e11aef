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
	"context"
	"errors"
	"math"
	"sync"
	"time"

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

	mu sync.Mutex
	output
	streams map[uint32]*stream
	// ended is set once the connection has ended. It is the error of every call from then on.
	ended error
	// sendWindow is how much the peer will take now, and streamWindow how much on a new stream.
	sendWindow, streamWindow int
	// maxStreams is how many calls the peer takes at once. It is 0 until its settings have come.
	maxStreams uint32
	settled    bool
	// received counts the bytes that have not been given back to the peer's window.
	received uint32
	// changed, if anybody waits, is closed when there may be room to send.
	changed chan struct{}
	ping    heldPing
}

func newConn(socket *socket) *conn {
	c := &conn{
		socket: socket, streams: map[uint32]*stream{}, sendWindow: defaultWindow, streamWindow: defaultWindow,
	}
	c.encoder = hpack.NewEncoder(&c.block)
	c.framer = http2.NewFramer(&c.out, bufio.NewReaderSize(socket, bufferSize))
	c.framer.ReadMetaHeaders = hpack.NewDecoder(defaultTableSize, nil)
	c.framer.SetMaxReadFrameSize(defaultFrameSize)
	c.framer.SetReuseFrames()
	return c
}

// greet sends the frames with which either end begins.
func (c *conn) greet(preface string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.WriteString(preface)
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	_ = c.framer.WriteWindowUpdate(0, window-defaultWindow)
	c.flush()
}

// read handles frames until the connection fails. Each goes to own as well, for what only a client or a server does.
func (c *conn) read(own func(http2.Frame) error) error {
	for {
		frame, err := c.framer.ReadFrame()
		c.mu.Lock()
		if err == nil {
			err = errors.Join(c.handle(frame), own(frame))
		} else if bad, ok := errors.AsType[http2.StreamError](err); ok {
			err = nil
			_ = c.framer.WriteRSTStream(bad.StreamID, bad.Code)
			c.reset(bad.StreamID, bad.Code)
		}
		if c.flush(); c.out.Len() > window {
			err = errors.New("the peer sends, but does not read")
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (c *conn) handle(frame http2.Frame) error {
	switch frame := frame.(type) {
	case *http2.DataFrame:
		if c.received += frame.Length; c.received >= window/4 {
			_ = c.framer.WriteWindowUpdate(0, c.received)
			c.received = 0
		}
		if s := c.streams[frame.StreamID]; s != nil {
			return s.take(frame)
		}
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			c.sendWindow += int(frame.Increment)
		} else if s := c.streams[frame.StreamID]; s != nil {
			s.sendWindow += int(frame.Increment)
		}
		c.wake()
	case *http2.RSTStreamFrame:
		c.reset(frame.StreamID, frame.ErrCode)
	case *http2.PingFrame:
		if !frame.IsAck() {
			c.holdPing(frame.Data)
		}
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			return c.settle(frame)
		}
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
		case http2.SettingHeaderTableSize:
			c.encoder.SetMaxDynamicTableSizeLimit(setting.Val)
		}
		return setting.Valid()
	})
	return errors.Join(err, c.framer.WriteSettingsAck())
}

func (c *conn) reset(id uint32, code http2.ErrCode) {
	if s := c.streams[id]; s != nil {
		s.end(errorOfReset(code))
	}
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

// pingDelay is how late a ping is answered. grpc-go pings to measure bandwidth whenever it gets a message
// and has no ping under way, so a prompt answer would double how often all three processes wake.
const pingDelay = time.Second

// heldPing is a ping that has not been answered, if timer is set.
type heldPing struct {
	data  [8]byte
	timer *time.Timer
}

func (c *conn) holdPing(data [8]byte) {
	c.answerPing()
	c.ping = heldPing{data, time.AfterFunc(pingDelay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.answerPing()
		c.flush()
	})}
	c.wake() // a sender that has run out of window answers at once
}

func (c *conn) answerPing() {
	if c.ping.timer != nil {
		_ = c.framer.WritePing(true, c.ping.data)
		c.dropPing()
	}
}

func (c *conn) dropPing() {
	if c.ping.timer != nil {
		c.ping.timer.Stop()
		c.ping.timer = nil
	}
}
