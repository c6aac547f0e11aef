package transport

import (
	"bytes"
	"time"
)

// output holds the frames that the socket has not taken yet. Nobody waits for the socket while holding the
// connection's lock, so a peer that has frozen keeps no call from being cancelled.
type output struct {
	out bytes.Buffer
	// draining is set while a goroutine waits for the socket to take more.
	draining bool

	// payload is reused for each frame.
	payload      []byte
	wroteHeaders bool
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
			return // draining stays set, so nothing is sent after the lost bytes
		}
	}
	c.draining = false
}
