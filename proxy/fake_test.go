package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/transport/transporttest"
)

// serveFake makes the test binary a provider that echoes, which no real one can
// be made to do for every method and size. Its name ends in its protocol.
//
// Metadata steers it: "copies" of the echo, a status "code", a "reply" of its own,
// or a file to "touch" when the call arrives.
func serveFake() {
	socket := filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), "plugin")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("1|%s|unix|%s|grpc|\n", os.Args[0][len(os.Args[0])-1:], socket)
	log.Fatal(transporttest.NewServer(echo).Serve(listener))
}

var schemaCalls, configureCalls atomic.Int32

func echo(stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	switch name := path.Base(method); {
	case name == "Shutdown":
		os.Exit(0)
	case strings.HasPrefix(method, "/plugin."):
		return status.Error(codes.Unimplemented, "")
	case name == "GetSchema" || name == "GetProviderSchema":
		schemaCalls.Add(1)
	case name == "Configure" || name == "ConfigureProvider":
		configureCalls.Add(1)
	}
	md, _ := metadata.FromIncomingContext(stream.Context())
	get := func(name string) string { return strings.Join(md.Get(name), "") }
	_ = stream.SetHeader(metadata.Pairs("heard-bin", get("said-bin")))
	stream.SetTrailer(metadata.Pairs("method", method))
	if name := get("touch"); name != "" {
		_ = os.WriteFile(name, nil, 0o600)
	}
	if get("introduce") != "" {
		_ = stream.SetHeader(metadata.Pairs("pid", strconv.Itoa(os.Getpid()),
			"schema-calls", fmt.Sprint(schemaCalls.Load()), "configure-calls", fmt.Sprint(configureCalls.Load())))
	}

	var received [][]byte
	for {
		var message []byte
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		received = append(received, message)
	}
	reply := bytes.Join(received, nil)
	if len(md.Get("reply-bin")) > 0 {
		reply = []byte(get("reply-bin"))
	}
	copies, err := strconv.Atoi(get("copies"))
	if err != nil {
		copies = 1
	}
	for range copies {
		if err := stream.SendMsg(reply); err != nil {
			return err
		}
	}
	code, _ := strconv.Atoi(get("code"))
	return status.Error(codes.Code(code), "as asked")
}
