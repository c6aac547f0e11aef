package transport_test

import (
	"io"
	"log/slog"
	"net"
	"os"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/internal/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const path = "/test.Service/Method"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	dir, err := os.MkdirTemp("", "tfp") // the test's own directory can be too long for a socket
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("unix", dir+"/socket")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// serveGRPC starts a server of grpc-go's.
func serveGRPC(t testing.TB, handle func(grpc.ServerStream) error, options ...grpc.ServerOption) (_ *grpc.Server, socket string) {
	server, listener := transporttest.NewServer(handle, options...), listen(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server, listener.Addr().String()
}

func dialGRPC(t testing.TB, socket string) *grpc.ClientConn {
	conn, err := transporttest.Dial(socket)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

type handler func(*transport.ServerStream) error

func (h handler) Handle(call *transport.ServerStream) error { return h(call) }
func (handler) Close()                                      {}

func serve(t testing.TB, handle handler) (socket string) {
	listener := listen(t)
	t.Cleanup(transport.Serve(listener, slog.Default(), func(net.Conn) transport.Handler { return handle }).Stop)
	return listener.Addr().String()
}

func dial(t testing.TB, socket string) *transport.Client {
	client, err := transport.Dial("unix", socket)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// relayTo passes every call on, with a server and a client of this package's.
func relayTo(t testing.TB, socket string) string {
	backend := dial(t, socket)
	return serve(t, func(call *transport.ServerStream) error { return forward.Stream(call.Context(), backend, call, nil) })
}

// bare is a server whose frames the test writes, for what grpc-go's never does.
type bare struct {
	net.Conn
	*http2.Framer
}

func dialBare(t testing.TB, settings ...http2.Setting) (*transport.Client, bare) {
	listener := listen(t)
	client := dial(t, listener.Addr().String())
	conn, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	check(t, err)
	server := bare{conn, http2.NewFramer(conn, conn)}
	check(t, server.WriteSettings(settings...))
	return client, server
}

// await returns the next frame of a type.
func await[F http2.Frame](t testing.TB, from bare) F {
	for {
		frame, err := from.ReadFrame()
		check(t, err)
		if wanted, ok := frame.(F); ok {
			return wanted
		}
	}
}
