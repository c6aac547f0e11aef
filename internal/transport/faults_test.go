package transport_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"runtime"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/transport"
)

// script is the frames of a reply to a connection's first call.
type script func(*http2.Framer)

func fields(last bool, name, value string) script {
	var block bytes.Buffer
	_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: name, Value: value})
	return func(to *http2.Framer) {
		_ = to.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: last, PadLength: 3})
	}
}

func data(last bool, text string) script {
	return func(to *http2.Framer) { _ = to.WriteDataPadded(1, last, []byte(text), make([]byte, 2)) }
}

func reset(code http2.ErrCode) script {
	return func(to *http2.Framer) { _ = to.WriteRSTStream(1, code) }
}

func goAway(last uint32) script {
	return func(to *http2.Framer) { _ = to.WriteGoAway(last, http2.ErrCodeNo, nil) }
}

func frames(scripts ...script) []byte {
	var encoded bytes.Buffer
	for _, write := range scripts {
		write(http2.NewFramer(&encoded, nil))
	}
	return encoded.Bytes()
}

const whole = "\x00\x00\x00\x00\x02ok"

var header, succeeded = fields(false, ":status", "200"), fields(true, "grpc-status", "0")

// replies are what a server sends before it exits.
var replies = map[string]struct {
	frames []byte
	want   codes.Code
}{
	"a whole reply":            {frames(header, data(false, whole), succeeded), codes.OK},
	"in pieces":                {frames(header, data(false, whole[:2]), data(false, ""), data(false, whole[2:6]), data(false, whole[6:]), succeeded), codes.OK},
	"a reset after it":         {frames(header, data(false, whole), succeeded, reset(http2.ErrCodeNo)), codes.OK},
	"the last call it takes":   {frames(goAway(1), header, data(false, whole), succeeded), codes.OK},
	"a call it does not take":  {frames(goAway(0), header, data(false, whole), succeeded), codes.Unavailable},
	"nothing":                  {nil, codes.Unavailable},
	"no trailer":               {frames(header, data(false, whole)), codes.Unavailable},
	"half a frame":             {frames(header, data(false, whole))[:20], codes.Unavailable},
	"no message":               {frames(header, succeeded), codes.Internal},
	"two messages":             {frames(header, data(false, whole+whole), succeeded), codes.Internal},
	"half a message":           {frames(header, data(false, whole[:6]), succeeded), codes.Internal},
	"a message and a half":     {frames(header, data(false, whole+whole[:1]), succeeded), codes.Internal},
	"an end with no trailer":   {frames(header, data(true, whole)), codes.Internal},
	"a trailer with no status": {frames(header, data(false, whole), fields(true, "other", "0")), codes.Internal},
	"an error after a message": {frames(header, data(false, whole), fields(true, "grpc-status", "7")), codes.PermissionDenied},
	"a quiet reset":            {frames(header, data(false, whole), reset(http2.ErrCodeNo)), codes.Internal},
	"a refusal":                {frames(reset(http2.ErrCodeRefusedStream)), codes.Unavailable},
	"a compressed message":     {frames(header, data(false, "\x01"+whole[1:]), succeeded), codes.Unimplemented},
	"too large a message":      {frames(header, data(false, "\x00\x10\x00\x00\x01"), succeeded), codes.ResourceExhausted},
}

func callWith(t testing.TB, answer []byte) (*forward.Reply, error) {
	client, server := dialBare(t)
	go func() {
		for frame, err := server.ReadFrame(); err == nil && frame.Header().Type != http2.FrameData; {
			frame, err = server.ReadFrame()
		}
		_, _ = server.Write(answer)
		_ = server.Close()
	}()
	return forward.Unary(t.Context(), client, forward.Request{Path: path})
}

func TestOnlyAWholeReplyIsASuccess(t *testing.T) {
	for name, c := range replies {
		reply, err := callWith(t, c.frames)
		if status.Code(err) != c.want || (string(reply.Message) == "ok") != (err == nil) {
			t.Errorf("%s: got %q and %v, want %s", name, reply.Message, err, c.want)
		}
	}
}

// Whatever a server sends, the call ends, and with a gRPC status.
func FuzzReply(f *testing.F) {
	for _, c := range replies {
		f.Add(c.frames)
	}
	f.Fuzz(func(t *testing.T, answer []byte) {
		reply, err := callWith(t, answer)
		if _, isStatus := status.FromError(err); !isStatus || (reply.Message != nil) != (err == nil) {
			t.Errorf("got %q and %v", reply.Message, err)
		}
	})
}

// Whatever a client sends, its calls and its connection end.
func FuzzRequest(f *testing.F) {
	request := fields(false, ":path", path)
	f.Add(frames(request, data(false, whole), data(true, whole)))
	f.Add(frames(request, data(false, whole[:6]), request, reset(http2.ErrCodeCancel), goAway(0)))
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn, err := net.Dial("unix", serve(t, func(call *transport.ServerStream) error {
			for {
				if message, err := call.Receive(); err != nil || call.Send(message) != nil {
					return err
				}
			}
		}))
		check(t, err)
		defer func() { _ = conn.Close() }()
		_, _ = conn.Write(append([]byte(http2.ClientPreface), sent...))
		if unix, ok := conn.(*net.UnixConn); ok {
			_ = unix.CloseWrite()
		}
		if read, _ := io.Copy(io.Discard, conn); read == 0 {
			t.Error("the server sent no settings")
		}
	})
}

func TestAFrozenServerKeepsNoCallFromEnding(t *testing.T) {
	for name, window := range map[string]uint32{"its window is full": 1 << 16, "its socket is full": math.MaxInt32 - 1<<16} {
		client, server := dialBare(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
		check(t, server.WriteWindowUpdate(0, window))
		for _, size := range []int{8 << 20, 0} {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			_, err := forward.Unary(ctx, client, forward.Request{Path: path, Message: make([]byte, size)})
			if cancel(); status.Code(err) != codes.DeadlineExceeded {
				t.Errorf("%s, %d bytes: %v", name, size, err)
			}
		}
		time.AfterFunc(50*time.Millisecond, client.Close)
		if _, err := forward.Unary(t.Context(), client, forward.Request{Path: path, Message: make([]byte, 1<<20)}); status.Code(err) != codes.Unavailable {
			t.Errorf("%s, and the client closed: %v", name, err)
		}
	}
}

func TestAReplyIsReadThoughTheServerTakesNoMore(t *testing.T) {
	client, server := dialBare(t)
	call, err := client.Open(t.Context(), path, nil)
	check(t, err)
	defer call.Close()
	if unix, ok := server.Conn.(*net.UnixConn); ok {
		check(t, unix.CloseRead())
	}
	check(t, call.SendLast(nil))
	_, err = server.Write(replies["a whole reply"].frames)
	check(t, err)
	if message, err := call.Receive(); string(message) != "ok" {
		t.Errorf("got %q and %v", message, err)
	}
	if _, err := forward.Unary(t.Context(), client, forward.Request{Path: path}); status.Code(err) != codes.Unavailable {
		t.Errorf("the next call: %v", err)
	}
}

func TestAServerThatStopsGracefullyFinishesItsCallAndIsLetGo(t *testing.T) {
	arrived, proceed, stopped := make(chan struct{}), make(chan struct{}), make(chan struct{})
	server, socket := serveGRPC(t, func(stream grpc.ServerStream) error {
		close(arrived)
		<-proceed
		return stream.SendMsg([]byte("ok"))
	})
	client := dial(t, socket)
	go func() {
		<-arrived
		time.AfterFunc(50*time.Millisecond, func() { close(proceed) })
		server.GracefulStop()
		close(stopped)
	}()
	if reply, err := forward.Unary(t.Context(), client, forward.Request{Path: path}); string(reply.Message) != "ok" {
		t.Errorf("got %q and %v", reply.Message, err)
	}
	<-stopped
}

func TestEveryPingIsAnswered(t *testing.T) {
	_, server := dialBare(t)
	check(t, errors.Join(server.WritePing(false, [8]byte{1}), server.WritePing(false, [8]byte{2})))
	for want := range byte(2) {
		if ping := await[*http2.PingFrame](t, server); !ping.IsAck() || ping.Data[0] != want+1 {
			t.Errorf("got %v with %v", ping, ping.Data)
		}
	}
}

func TestAConnectionThatSaysNothingOpensNoSession(t *testing.T) {
	listener, opened := listen(t), 0
	server := transport.Serve(listener, slog.Default(), func(net.Conn) transport.Handler {
		opened++
		return handler(func(call *transport.ServerStream) error { return call.SendLast(nil) })
	})
	for _, hangsUp := range []bool{true, false} {
		probe, err := net.Dial("unix", listener.Addr().String())
		check(t, err)
		if t.Cleanup(func() { _ = probe.Close() }); hangsUp {
			check(t, probe.Close())
		}
	}
	_, err := forward.Unary(t.Context(), dial(t, listener.Addr().String()), forward.Request{Path: path})
	if server.Stop(); err != nil || opened != 1 {
		t.Errorf("%d sessions, and %v", opened, err)
	}
}

func TestAReplyOutlastsItsServer(t *testing.T) {
	for range 200 {
		client, server := dialBare(t)
		call, err := client.Open(t.Context(), path, nil)
		check(t, err)
		_, err = server.Write(replies["a whole reply"].frames)
		check(t, errors.Join(err, server.Close()))
		client.CloseAfterExit()
		if message, err := call.Receive(); string(message) != "ok" {
			t.Fatalf("got %q and %v", message, err)
		}
	}
}

func TestAPrefixAloneClaimsLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := callWith(t, frames(header, data(false, "\x00\x10\x00\x00\x00a")))
	if runtime.ReadMemStats(&after); status.Code(err) != codes.Unavailable || after.TotalAlloc-before.TotalAlloc > transport.MaxMessageSize/16 {
		t.Errorf("%d bytes, and %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}
