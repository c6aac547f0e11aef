package forward

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// Reply is the outcome of a unary call. Free it even if the call failed.
type Reply struct {
	Frame
	Header, Trailer metadata.MD
}

// Copy returns a reply that stays valid when this one is freed. The two share their bytes.
func (r *Reply) Copy() *Reply {
	return &Reply{Frame: *NewFrame(r.Bytes()), Header: r.Header, Trailer: r.Trailer}
}

// Send passes the reply on, or only its metadata if the call failed with err.
func (r *Reply) Send(to grpc.ServerStream, err error) error {
	to.SetTrailer(r.Trailer)
	if headerErr := to.SetHeader(r.Header); headerErr != nil {
		return headerErr
	}
	if err != nil {
		return err
	}
	return to.SendMsg(&r.Frame)
}

// Outgoing returns ctx with the incoming metadata of from as its outgoing metadata.
func Outgoing(ctx, from context.Context) context.Context {
	md, _ := metadata.FromIncomingContext(from)
	// The backend must not choose a compression that only the caller knows.
	md.Delete("grpc-accept-encoding")
	return metadata.NewOutgoingContext(ctx, md)
}

// Unary makes a call of one message each way.
func Unary(ctx context.Context, conn grpc.ClientConnInterface, path string, request *Frame) (*Reply, error) {
	reply := &Reply{}
	err := conn.Invoke(ctx, path, request, &reply.Frame, CallOptions(grpc.Header(&reply.Header), grpc.Trailer(&reply.Trailer))...)
	return reply, err
}

// Stream relays a call of any shape until the backend ends it. If the caller's
// only message has been read already, pass it as request.
func Stream(ctx context.Context, conn grpc.ClientConnInterface, path string, caller grpc.ServerStream, request *Frame) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	backend, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, path, CallOptions()...)
	if err != nil {
		return err
	}
	// Send errors are ignored here: RecvMsg below returns the call's status.
	if request != nil {
		_ = backend.SendMsg(request)
		_ = backend.CloseSend()
	} else {
		// A read from the caller cannot be cancelled until the handler returns, so this goroutine
		// may briefly outlive Stream.
		go func() {
			readErr, _ := pump(caller.RecvMsg, backend.SendMsg)
			if errors.Is(readErr, io.EOF) {
				_ = backend.CloseSend()
			} else if readErr != nil {
				cancel()
			}
		}()
	}

	if header, err := backend.Header(); err == nil && header != nil {
		if err := caller.SendHeader(header); err != nil {
			return err
		}
	}
	readErr, writeErr := pump(backend.RecvMsg, caller.SendMsg)
	if writeErr != nil {
		return writeErr
	}
	caller.SetTrailer(backend.Trailer())
	if errors.Is(readErr, io.EOF) {
		return nil
	}
	return readErr
}

func pump(receive, send func(any) error) (readErr, writeErr error) {
	for readErr == nil && writeErr == nil {
		var frame Frame
		if readErr = receive(&frame); readErr == nil {
			writeErr = send(&frame)
		}
		frame.Free()
	}
	return readErr, writeErr
}
