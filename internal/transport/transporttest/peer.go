// Package transporttest has grpc-go send and receive raw bytes, so that tests can use it as the other end.
package transporttest

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tfpool/tfpool/internal/transport"
)

// codec sends a []byte, and receives into a *[]byte.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) ([]byte, error) {
	if message, ok := v.([]byte); ok {
		return message, nil
	}
	return nil, fmt.Errorf("cannot send a %T", v)
}

func (codec) Unmarshal(data []byte, v any) error {
	if message, ok := v.(*[]byte); ok {
		*message = data
		return nil
	}
	return fmt.Errorf("cannot receive into a %T", v)
}

// NewServer returns a server that gives every call to handle.
func NewServer(handle func(grpc.ServerStream) error, more ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(more, grpc.ForceServerCodec(codec{}), grpc.MaxRecvMsgSize(transport.MaxMessageSize),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handle(stream) }))...)
}

// Dial returns a client of a Unix socket.
func Dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{}), grpc.MaxCallRecvMsgSize(transport.MaxMessageSize)))
}

// Open begins a call of any shape.
func Open(ctx context.Context, conn *grpc.ClientConn, path string) (grpc.ClientStream, error) {
	return conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, path)
}
