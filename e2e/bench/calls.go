package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
)

// relayVariable makes serveEcho pass its calls on to a socket, and do nothing else. No proxy on gRPC can cost less.
const relayVariable = "BENCH_RELAY_TO"

func dial(socket string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
}

// serveEcho makes this program a provider that does no work, so that only the transport is timed.
func serveEcho() {
	socket, target := filepath.Join(os.TempDir(), fmt.Sprint("plugin", os.Getpid())), os.Getenv(relayVariable)
	listener, listenErr := net.Listen("unix", socket)
	next, dialErr := dial(target, forward.LocalDialOptions()...)
	if listenErr != nil || target != "" && dialErr != nil {
		log.Fatal(listenErr, dialErr)
	}
	options := forward.ServerOptions(func(stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if strings.HasSuffix(method, "/Shutdown") {
			os.Exit(0)
		}
		var frame forward.Frame
		defer frame.Free()
		if err := stream.RecvMsg(&frame); err != nil {
			return err
		} else if target == "" {
			return stream.SendMsg(&frame)
		}
		reply, err := forward.Unary(stream.Context(), next, method, &frame)
		defer reply.Free()
		return reply.Send(stream, err)
	})
	if target != "" {
		options = append(options, forward.LocalServerOptions()...)
	}
	fmt.Printf("1|5|unix|%s|grpc|\n", socket)
	log.Fatal(grpc.NewServer(options...).Serve(listener))
}

// calls uses a portable backend, for which the proxy asks of each short string whether it names a file.
// A state has 20 of them, and one long one.
func calls(b *bench) {
	const source = "example.com/bench/echo"
	self, err := os.Executable()
	b.Check(err)
	settings := filepath.Join(b.Home, "echo.hcl")
	b.Write(settings, fmt.Sprintf("share = \"all\"\nprovider %q {\n path = %q\n portable = true\n}", source, self))
	d := b.serve(b.Lab, "--config="+settings)
	socketOf := func(variable string) string {
		return reattach.Parse(strings.TrimPrefix(variable, reattach.Variable+"="))[source].Addr.String
	}
	directly, pid := b.launch(source, self)
	relayed, relay := b.launch(source, self, relayVariable+"="+socketOf(directly))

	for _, test := range []struct {
		name          string
		size, repeats int
	}{{"A call of 1 KiB", 1 << 10, 2000}, {"A call of 16 MiB", 16 << 20, 20}} {
		attributes := map[string]string{"content": strings.Repeat("x", test.size-600)}
		for i := range 20 {
			attributes[fmt.Sprint("attribute_", i)] = fmt.Sprintf("id-%012d", i)
		}
		state, err := msgpack.Marshal(attributes)
		b.Check(err)
		const typeField, stateField, msgpackField = 1, 2, 1
		request := protocol.AppendBytes(protocol.AppendBytes(nil, typeField, []byte("echo")), stateField, protocol.AppendBytes(nil, msgpackField, state))
		calling := func(name, variable string, residents ...int) contender {
			conn, err := dial(socketOf(variable))
			b.Check(err)
			b.stops = append([]func(){func() { _ = conn.Close() }}, b.stops...)
			call := func(method string, request []byte) {
				reply, err := forward.Unary(context.Background(), conn, "/tfplugin5.Provider/"+method, forward.NewFrame(request))
				b.Check(err)
				if reply.Len() != len(request) {
					b.Fatalf("%s was not echoed: %q", method, reply.Bytes())
				}
				reply.Free()
			}
			call("Configure", nil)
			return contender{name: name, residents: residents, repeats: test.repeats, once: func(*meter) []time.Duration {
				began := time.Now()
				call("ReadResource", request)
				return []time.Duration{time.Since(began)}
			}}
		}
		rows := b.race(test.name, calling(direct, directly, pid), calling("a bare gRPC relay", relayed, relay, pid), calling(pooled, d.Reattach, d.Pid()))
		b.atMost(test.name+": times a direct call", 1/rows[pooled].speedup(), 2.2)
	}
}
