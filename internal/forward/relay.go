// Package forward relays gRPC calls as raw bytes.
package forward

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/transport"
)

// Request is a call to make.
type Request struct {
	Path     string
	Metadata transport.Metadata
	Message  []byte
}

// Reply is the outcome of a unary call. Several calls may be answered with one, so nobody changes it.
type Reply struct {
	Message         []byte
	Header, Trailer transport.Metadata
}

// With returns the reply with another message.
func (r Reply) With(message []byte) *Reply {
	r.Message = message
	return &r
}

// Send passes the reply on, or only its metadata if the call failed with err.
func (r *Reply) Send(to *transport.ServerStream, err error) error {
	if to.Header, to.Trailer = r.Header, r.Trailer; err != nil {
		return err
	}
	return to.SendLast(r.Message)
}

var errNotOneReply = status.Error(codes.Internal, "the provider did not send exactly one reply")

// Unary makes a call of one message each way. It returns a reply even with an error, for its metadata.
func Unary(ctx context.Context, to *transport.Client, request Request) (*Reply, error) {
	reply := &Reply{}
	backend, err := to.Open(ctx, request.Path, request.Metadata)
	if err != nil {
		return reply, err
	}
	defer backend.Close()
	_ = backend.SendLast(request.Message) // Receive returns the call's status
	message, err := backend.Receive()
	if errors.Is(err, io.EOF) {
		err = errNotOneReply
	} else if err == nil {
		if _, err = backend.Receive(); err == nil {
			return reply, errNotOneReply
		} else if errors.Is(err, io.EOF) {
			reply.Message, err = message, nil
		}
	}
	reply.Header, _ = backend.Header()
	reply.Trailer = backend.Trailer()
	return reply, err
}

// Stream relays a call of any shape until the backend ends it. If the caller's only
// message has been read already, pass it as request, which is otherwise nil.
func Stream(ctx context.Context, to *transport.Client, caller *transport.ServerStream, request []byte) error {
	backend, err := to.Open(ctx, caller.Path, caller.Metadata)
	if err != nil {
		return err
	}
	defer backend.Close()
	defer context.AfterFunc(ctx, backend.Close)() // even while the caller is not reading
	// Send errors are ignored here: Receive below returns the call's status.
	badRequest := make(chan error, 1)
	if request != nil {
		_ = backend.SendLast(request)
	} else {
		backend.Flush()
		// A read from the caller cannot be cancelled until the handler returns, so this goroutine
		// may briefly outlive Stream.
		go func() {
			readErr, _ := pump(caller.Receive, backend.Send)
			if errors.Is(readErr, io.EOF) {
				backend.CloseSend()
			} else if readErr != nil {
				badRequest <- readErr
				backend.Close()
			}
		}()
	}

	if header, came := backend.Header(); came {
		caller.Header = header
		caller.SendHeader()
	}
	readErr, writeErr := pump(backend.Receive, caller.Send)
	caller.Trailer = backend.Trailer()
	switch {
	case writeErr != nil:
		return writeErr
	case errors.Is(readErr, io.EOF):
		return nil
	case len(badRequest) > 0:
		return <-badRequest
	}
	return readErr
}

func pump(receive func() ([]byte, error), send func([]byte) error) (readErr, writeErr error) {
	for readErr == nil && writeErr == nil {
		var message []byte
		if message, readErr = receive(); readErr == nil {
			writeErr = send(message)
		}
	}
	return readErr, writeErr
}
