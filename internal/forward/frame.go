// Package forward relays gRPC calls as raw bytes.
package forward

import (
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

// MaxMessageSize is the limit that providers themselves have, in each direction.
const MaxMessageSize = 256 << 20

// Frame is one undecoded message. Whoever receives into a Frame frees it.
type Frame struct {
	buffers mem.BufferSlice
	flat    []byte
}

// NewFrame wraps bytes that nobody changes afterwards. It needs no Free.
func NewFrame(data []byte) *Frame {
	return &Frame{buffers: mem.BufferSlice{mem.SliceBuffer(data)}, flat: data}
}

// Bytes returns the message in memory that outlives Free.
func (f *Frame) Bytes() []byte {
	if f.flat == nil {
		f.flat = f.buffers.Materialize()
	}
	return f.flat
}

// Len returns the size of a message that has not been freed.
func (f *Frame) Len() int { return f.buffers.Len() }

// Free gives the buffers back to gRPC. A second call does nothing.
func (f *Frame) Free() {
	f.buffers.Free()
	f.buffers = nil
}

// codec takes a reference in both directions, because gRPC frees what it hands
// over and what it is handed.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	frame, ok := v.(*Frame)
	if !ok {
		return nil, fmt.Errorf("cannot send a %T", v)
	}
	frame.buffers.Ref()
	return frame.buffers, nil
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	frame, ok := v.(*Frame)
	if !ok {
		return fmt.Errorf("cannot receive into a %T", v)
	}
	data.Ref()
	frame.Free()
	*frame = Frame{buffers: data}
	return nil
}

// ServerOptions make a server give every call to handler, as Frames.
func ServerOptions(handler func(grpc.ServerStream) error) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{}),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handler(stream) }),
		grpc.MaxRecvMsgSize(MaxMessageSize),
		grpc.MaxSendMsgSize(MaxMessageSize),
	}
}

// CallOptions make one call send and receive Frames.
func CallOptions(more ...grpc.CallOption) []grpc.CallOption {
	return append(more, grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MaxMessageSize))
}
