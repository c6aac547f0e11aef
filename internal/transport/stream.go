package transport

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// MaxMessageSize is the limit that providers themselves have, in each direction.
const MaxMessageSize = 256 << 20

// prefixSize is what comes before each message: a flag for compression, and the length.
const prefixSize = 5

// growth is how far a message's memory may be ahead of what has come. A prefix alone must not claim 256 MiB.
const growth = 64

var errCutShort = status.Error(codes.Internal, "the stream ended within a message")

// stream is one call, at either end. One goroutine may send while another receives.
type stream struct {
	conn *conn
	id   uint32
	// ctx ends a client's wait to send or receive. A server's never ends, so that a cancelled call can still be answered.
	ctx context.Context
	// cancel, if set, is called when the stream ends.
	cancel context.CancelCauseFunc

	// The rest is guarded by the connection's lock.

	// ended is set once the connection has forgotten the stream. It is the error of every send from then on.
	ended      error
	sendWindow int
	// sentLast and gotLast say that this end, or the peer, has ended its side.
	sentLast, gotLast bool

	// These are the message that is arriving, and how many of its bytes are still to come.
	prefix   [prefixSize]byte
	prefixed int
	message  []byte
	missing  int
	// messages are complete, and noMore is what Receive returns after them.
	messages [][]byte
	room     [1][]byte // for messages, since most calls have one
	noMore   error
	// arrived wakes the receiver. It is made when that first waits.
	arrived chan struct{}
	// received counts the bytes that have not been given back to the peer's window.
	received uint32

	// header and trailer are what a server has sent.
	header, trailer Metadata
	gotHeader       bool
}

func (c *conn) add(ctx context.Context, s *stream, id uint32) {
	*s = stream{conn: c, id: id, ctx: ctx, sendWindow: c.streamWindow}
	s.messages, c.streams[id] = s.room[:0], s
}

// Receive returns the next message, which is the caller's to keep. After the last, it returns io.EOF or what went wrong.
func (s *stream) Receive() ([]byte, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for len(s.messages) == 0 {
		if s.noMore != nil {
			return nil, s.noMore
		} else if err := s.awaitArrival(); err != nil {
			return nil, err
		}
	}
	message := s.messages[0]
	s.messages[0], s.messages = nil, s.messages[1:]
	if s.reopenWindow() {
		s.conn.flush()
	}
	return message, nil
}

func (s *stream) awaitArrival() error {
	if s.arrived == nil {
		s.arrived = make(chan struct{}, 1)
	}
	s.conn.mu.Unlock()
	defer s.conn.mu.Lock()
	select {
	case <-s.arrived:
		return nil
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

func (s *stream) signal() {
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

// take adds a frame to the messages.
func (s *stream) take(frame *http2.DataFrame) error {
	if s.received += frame.Length; s.received > window {
		return http2.ConnectionError(http2.ErrCodeFlowControl)
	}
	for data := frame.Data(); len(data) > 0 && s.noMore == nil; {
		if s.prefixed < prefixSize {
			copied := copy(s.prefix[s.prefixed:], data)
			if s.prefixed, data = s.prefixed+copied, data[copied:]; s.prefixed < prefixSize || !s.beginMessage() {
				break
			}
		}
		copied := min(len(data), s.missing)
		if have := len(s.message); have+copied > cap(s.message) {
			s.message = slices.Grow(s.message, min(s.missing, growth*have))
		}
		s.message, s.missing, data = append(s.message, data[:copied]...), s.missing-copied, data[copied:]
		if s.missing == 0 {
			s.messages, s.message, s.prefixed = append(s.messages, s.message), nil, 0
			s.signal()
		}
	}
	s.gotLast = frame.StreamEnded()
	s.reopenWindow()
	return nil
}

func (s *stream) beginMessage() bool {
	switch size := binary.BigEndian.Uint32(s.prefix[1:]); {
	case s.prefix[0] != 0:
		s.stopReceiving(status.Error(codes.Unimplemented, "tfpool does not relay compressed messages"))
	case size > MaxMessageSize:
		s.stopReceiving(status.Errorf(codes.ResourceExhausted, "a message has %d bytes, and providers take at most %d", size, MaxMessageSize))
	default:
		s.message, s.missing = make([]byte, 0, min(size, bufferSize)), int(size)
	}
	return s.noMore == nil
}

// reopenWindow lets the peer send more, unless messages are waiting. So a stream holds at most one
// message and one window, however slowly it is read.
func (s *stream) reopenWindow() (did bool) {
	if s.received < window/4 || len(s.messages) > 0 || s.noMore != nil || s.gotLast {
		return false
	}
	_ = s.conn.framer.WriteWindowUpdate(s.id, s.received)
	s.received = 0
	return true
}

// stopReceiving has Receive return err after the messages that are complete. The first cause counts.
func (s *stream) stopReceiving(err error) {
	if s.noMore != nil {
		return
	}
	if s.noMore, s.message = err, nil; errors.Is(err, io.EOF) && s.prefixed > 0 {
		s.noMore = errCutShort
	}
	s.signal()
}

// end makes the connection forget the stream.
func (s *stream) end(cause error) {
	if s.ended != nil {
		return
	}
	s.ended = cause
	s.stopReceiving(cause)
	delete(s.conn.streams, s.id)
	s.conn.wake()
	if s.cancel != nil {
		s.cancel(nil)
	}
}

// write adds a message to the connection's output, and waits while the peer or the socket takes no more.
func (s *stream) write(message []byte, last bool) error {
	c := s.conn
	prefix := binary.BigEndian.AppendUint32(make([]byte, 1, prefixSize), uint32(len(message)))
	for left := prefixSize + len(message); left > 0; {
		if c.out.Len() >= bufferSize {
			c.flush()
		}
		size := min(left, defaultFrameSize, s.sendWindow, c.sendWindow)
		switch {
		case s.ended != nil:
			return s.ended
		case s.ctx.Err() != nil:
			return status.FromContextError(s.ctx.Err()).Err()
		case size <= 0 || c.out.Len() >= bufferSize:
			c.answerPing() // the peer widens its window when it sees how much came meanwhile
			c.flush()
			c.await(s.ctx)
			continue
		}
		ofPrefix := min(size, len(prefix))
		c.payload = append(append(c.payload[:0], prefix[:ofPrefix]...), message[:size-ofPrefix]...)
		prefix, message, left = prefix[ofPrefix:], message[size-ofPrefix:], left-size
		s.sendWindow, c.sendWindow, s.sentLast = s.sendWindow-size, c.sendWindow-size, last && left == 0
		_ = c.framer.WriteData(s.id, s.sentLast, c.payload)
	}
	return nil
}

// Flush sends what the stream has kept back.
func (s *stream) Flush() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.flush()
}
