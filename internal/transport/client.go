package transport

import (
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Client is one connection to a server. Once that has broken, every call fails as Unavailable.
type Client struct {
	conn *conn
	// nextID is guarded by the connection's lock.
	nextID uint32
	// read is closed when all that will be read has been.
	read chan struct{}
}

// Dial connects, and does not wait for the server to answer.
func Dial(network, address string) (*Client, error) {
	dialled, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	_ = greet(dialled, http2.ClientPreface) // if it fails, so does the first read
	socket, err := takeOver(dialled)
	if err != nil {
		return nil, err
	}
	c := &Client{conn: newConn(socket), nextID: 1, read: make(chan struct{})}
	go func() {
		defer close(c.read)
		c.conn.end(status.Errorf(codes.Unavailable, "the connection has ended: %v", c.conn.read(c)))
	}()
	return c, nil
}

// Close fails the calls that are under way.
func (c *Client) Close() { c.conn.end(status.Error(codes.Unavailable, "the connection was closed")) }

// CloseAfterExit is Close for a server that has exited. The replies that it sent before still reach their calls.
func (c *Client) CloseAfterExit() {
	_ = c.conn.socket.SetReadDeadline(time.Now().Add(lastWords)) // a child of the server's may hold its socket open
	<-c.read
}

func (c *Client) gotHeaders(id uint32, h *headers) {
	switch s := c.conn.streams[id]; {
	case s == nil:
	case h.last:
		s.trailer, s.gotLast = h.metadata, true
		s.close(cmp.Or(h.status(), io.EOF))
	default:
		s.header, s.gotHeader = h.metadata, true
		s.signal()
	}
}

func (*Client) gotLastData(s *stream) { s.close(errNoStatus) }

func (c *Client) goesAway(last uint32) {
	c.conn.spent = true
	for id, s := range c.conn.streams {
		if id > last {
			s.end(errRefused)
		}
	}
	c.conn.wake()
}

// close ends a client's stream, and tells the server if that still waits for anything.
func (s *stream) close(cause error) {
	if s.ended == nil && (!s.sentLast || !s.gotLast) {
		_ = s.conn.framer.WriteRSTStream(s.id, http2.ErrCodeCancel)
		s.conn.flush()
	}
	s.end(cause)
}

// ClientStream is a call that this process makes. Its errors are gRPC statuses, but for io.EOF.
type ClientStream struct{ stream }

var requestFields = Metadata{
	{Name: ":method", Value: "POST"}, {Name: ":scheme", Value: "http"}, {Name: ":authority", Value: "localhost"},
	{Name: typeField, Value: "application/grpc"}, {Name: "te", Value: "trailers"},
}

// Open begins a call, which the server hears of with the first Send or Flush. Close the stream, whatever happens.
func (c *Client) Open(ctx context.Context, path string, metadata Metadata) (*ClientStream, error) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	for {
		switch {
		case ctx.Err() != nil:
			return nil, status.FromContextError(ctx.Err()).Err()
		case c.conn.ended != nil:
			return nil, c.conn.ended
		case c.conn.spent:
			return nil, errRefused
		case uint32(len(c.conn.streams)) >= c.conn.maxStreams:
			c.conn.await(ctx)
		default:
			s := &ClientStream{}
			c.conn.add(ctx, &s.stream, c.nextID)
			c.nextID += 2
			c.conn.spent = c.nextID > math.MaxInt32
			c.conn.writeHeaders(s.id, false, Metadata{{Name: pathField, Value: path}}, requestFields, metadata)
			return s, nil
		}
	}
}

// Send sends a request. If it fails, Receive says why.
func (s *ClientStream) Send(message []byte) error { return s.send(message, false) }

// SendLast is Send and CloseSend in one.
func (s *ClientStream) SendLast(message []byte) error { return s.send(message, true) }

func (s *ClientStream) send(message []byte, last bool) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	defer s.conn.flush()
	return s.write(message, last)
}

// CloseSend says that no more requests follow.
func (s *ClientStream) CloseSend() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.ended == nil && !s.sentLast {
		s.sentLast = true
		_ = s.conn.framer.WriteData(s.id, true, nil)
		s.conn.flush()
	}
}

// Header waits for the server's header, and reports whether one came before the call ended.
func (s *ClientStream) Header() (_ Metadata, came bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	for !s.gotHeader && s.noMore == nil {
		if s.awaitArrival() != nil {
			break
		}
	}
	return s.header, s.gotHeader
}

// Trailer is complete once Receive has returned an error.
func (s *ClientStream) Trailer() Metadata {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.trailer
}

// Close cancels the call, unless it has ended.
func (s *ClientStream) Close() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.close(errCancelled)
}
