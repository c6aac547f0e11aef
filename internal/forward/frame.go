// Package forward relays gRPC calls as raw bytes.
package forward

import (
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

// MaxMessageSize is the limit that providers themselves have, in each direction.
const MaxMessageSize = 256 << 20

// window is the HTTP/2 flow-control window. Both ends are on one machine, so a fixed size
// will do, and gRPC then sends no pings to estimate bandwidth.
const window = 16 << 20

// bufferSize saves system calls on large messages. Each connection has two such buffers, and a run has many connections.
const bufferSize = 64 << 10

// workers is how many goroutines stay for handling calls, so that each call need not grow a new stack. It is above the CLI's -parallelism.
const workers = 16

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
	if f.flat == nil && f.buffers.Len() > 0 {
		f.flat = f.buffers.Materialize()
	}
	return f.flat
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Peek calls look with the message in a reused buffer, which saves the allocation that
// Bytes makes. look must not keep the slice.
func (f *Frame) Peek(look func([]byte)) {
	if f.flat != nil {
		look(f.flat)
		return
	}
	joined, _ := scratch.Get().(*[]byte)
	defer scratch.Put(joined)
	*joined = slices.Grow((*joined)[:0], f.Len())[:f.Len()]
	f.buffers.CopyTo(*joined)
	look(*joined)
}

// Len returns the size of a message that has not been freed.
func (f *Frame) Len() int { return f.buffers.Len() }

// Free gives the buffers back to gRPC. A second call does nothing.
func (f *Frame) Free() {
	f.buffers.Free()
	f.buffers = nil
}

// codec passes Frames through without decoding them. It takes a reference in both
// directions, because gRPC frees the buffers after Unmarshal returns and again after it
// has sent what Marshal returned.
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

// LocalServerOptions tune a server for callers on the same machine.
func LocalServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.NumStreamWorkers(workers),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window), grpc.ReadBufferSize(bufferSize), grpc.WriteBufferSize(bufferSize),
	}
}

// LocalDialOptions tune a connection to a provider on the same machine. They turn off
// gRPC's idle timeout, because the connection cannot be dialled again.
func LocalDialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window), grpc.WithReadBufferSize(bufferSize), grpc.WithWriteBufferSize(bufferSize),
		grpc.WithIdleTimeout(0),
	}
}

// CallOptions make one call send and receive Frames.
func CallOptions(more ...grpc.CallOption) []grpc.CallOption {
	return append(more, grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MaxMessageSize))
}
