package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/transport/transporttest"
	"github.com/tfpool/tfpool/proxy"
)

func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		serveFake()
	}
	// The proxy reads its caller's variables from the kernel, so those of the developer go only if the program starts again.
	if clean := environ.Environ(os.Environ()).Without([]string{"TF_*", "TERRAFORM_*", "TFPOOL_*"}); len(clean) < len(os.Environ()) {
		panic(syscall.Exec(os.Args[0], os.Args, clean))
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // for the fakes
	goleak.VerifyTestMain(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shortTempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "tfp")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func fakePath(t *testing.T, version int) string {
	self, err := os.Executable()
	check(t, err)
	path := filepath.Join(shortTempDir(t), fmt.Sprint("fake", version))
	check(t, os.Symlink(self, path))
	return path
}

// served is a proxy in front of the fake.
type served struct {
	*proxy.Proxy
	t       *testing.T
	version int
}

func serve(t *testing.T, version int, config proxy.Config) served {
	return serveAs(t, version, config, proxy.Provider{Source: "example.com/test/fake", Profile: &proxy.Profile{Portable: true}})
}

func serveAs(t *testing.T, version int, config proxy.Config, provider proxy.Provider) served {
	config.Dir, provider.Path = shortTempDir(t), fakePath(t, version)
	p, err := proxy.New(config)
	check(t, err)
	t.Cleanup(p.Close)
	check(t, p.Add(t.Context(), provider))
	return served{p, t, version}
}

func (s served) socket() string {
	return slices.Collect(maps.Values(reattach.Parse(s.Reattach())))[0].Addr.String
}

// client is one session.
type client struct {
	*grpc.ClientConn
	t       *testing.T
	version int
}

func (s served) dial() client {
	conn, err := transporttest.Dial(s.socket())
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return client{conn, s.t, s.version}
}

func (s served) configured(request []byte) client {
	c := s.dial()
	c.call(map[int]string{5: "Configure", 6: "ConfigureProvider"}[s.version], request)
	return c
}

// answer is all that a caller can see of a call.
type answer struct {
	Messages        [][]byte
	Code            codes.Code
	Error           string
	Header, Trailer metadata.MD
}

func (a answer) header(name string) string { return strings.Join(a.Header.Get(name), "") }

func (c client) call(method string, request []byte, md ...string) answer {
	c.t.Helper()
	return c.exchange(method, [][]byte{request}, md...)
}

func (c client) exchange(method string, requests [][]byte, md ...string) (a answer) {
	c.t.Helper()
	if !strings.HasPrefix(method, "/") {
		method = fmt.Sprintf("/tfplugin%d.Provider/%s", c.version, method)
	}
	ctx := metadata.AppendToOutgoingContext(c.t.Context(), md...)
	stream, err := transporttest.Open(ctx, c.ClientConn, method)
	check(c.t, err)
	for _, request := range requests {
		_ = stream.SendMsg(request)
	}
	_ = stream.CloseSend()
	for err == nil {
		var message []byte
		if err = stream.RecvMsg(&message); err == nil {
			a.Messages = append(a.Messages, message)
		}
	}
	if !errors.Is(err, io.EOF) {
		a.Code, a.Error = status.Code(err), status.Convert(err).Message()
	}
	a.Header, _ = stream.Header()
	a.Trailer = stream.Trailer()
	return a
}

// introduce makes a call whose header tells which process answered it.
func (c client) introduce(method string, request []byte) answer {
	c.t.Helper()
	a := c.call(method, request, "introduce", "1")
	if a.header("pid") == "" {
		c.t.Fatalf("%s reached no process: %q %s", method, a.Messages, a.Error)
	}
	return a
}

// message is valid as any request or reply: its only field is one that none has.
func message(contents string) []byte { return protocol.AppendBytes(nil, 999, []byte(contents)) }
