package transport

import (
	"bytes"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// output holds the frames that the socket has not taken yet. Nobody waits for the socket while holding the
// connection's lock, so a peer that has frozen keeps no call from being cancelled.
type output struct {
	out bytes.Buffer
	// draining is set while a goroutine waits for the socket to take more.
	draining bool

	encoder *hpack.Encoder
	// block and payload are reused for each frame.
	block   bytes.Buffer
	payload []byte
}

// flush writes what the socket takes at once, and leaves the rest to a goroutine.
func (c *conn) flush() {
	if c.draining || c.out.Len() == 0 {
		return
	}
	if c.out.Next(c.socket.tryWrite(c.out.Bytes())); c.out.Len() > 0 {
		c.draining = true
		go c.drain()
	}
}

// lastWords is how long a peer that takes no more is still read. It may have sent a reply and then exited.
const lastWords = time.Second

func (c *conn) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var pending bytes.Buffer
	for c.out.Len() > 0 {
		pending, c.out = c.out, pending
		c.wake()
		c.mu.Unlock()
		_, err := pending.WriteTo(c.socket)
		c.mu.Lock()
		if err != nil {
			_ = c.socket.SetReadDeadline(time.Now().Add(lastWords))
			return // still draining, so that nothing is sent after the gap
		}
	}
	c.draining = false
}

// writeHeaders sends fields, and ends this side of the stream if they are the last.
func (c *conn) writeHeaders(id uint32, last bool, fields ...Metadata) {
	c.block.Reset()
	for _, some := range fields {
		for _, field := range some {
			_ = c.encoder.WriteField(field)
		}
	}
	first := c.block.Next(defaultFrameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: last, EndHeaders: c.block.Len() == 0})
	for c.block.Len() > 0 {
		next := c.block.Next(defaultFrameSize)
		_ = c.framer.WriteContinuation(id, c.block.Len() == 0, next)
	}
}
