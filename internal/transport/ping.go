package transport

import "time"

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
