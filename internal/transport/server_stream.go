package transport

import (
	"context"

	"golang.org/x/net/http2"
)

// ServerStream is a call that this process answers.
type ServerStream struct {
	stream
	Path     string
	Metadata Metadata
	// Header goes with the first reply, and Trailer with the status. They are the handler's to set.
	Header, Trailer Metadata
	// Sending, if the handler sets it, is shown each reply.
	Sending func(message []byte)

	callCtx     context.Context
	contentType string
	sentHeader  bool
}

// Context ends when the caller cancels or disconnects, at Cancel, or when the handler has returned.
func (s *ServerStream) Context() context.Context { return s.callCtx }

// Cancel ends Context with a cause. The handler can still reply.
func (s *ServerStream) Cancel(cause error) { s.cancel(cause) }

// Abandoned reports whether the caller has cancelled or disconnected.
func (s *ServerStream) Abandoned() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.ended != nil
}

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
