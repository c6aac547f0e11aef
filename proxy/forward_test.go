package proxy_test

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/tfpool/tfpool/internal/transport/transporttest"
	"github.com/tfpool/tfpool/proxy"
)

func methodsOf(t *testing.T, version int) (methods []protoreflect.MethodDescriptor) {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(fmt.Sprintf("tfplugin%d.Provider", version)))
	check(t, err)
	service, _ := found.(protoreflect.ServiceDescriptor)
	for i := range service.Methods().Len() {
		methods = append(methods, service.Methods().Get(i))
	}
	return methods
}

// direct is grpc-go's client of the fake, with nothing of tfpool between them.
func direct(t *testing.T, version int) client {
	dir, fake := shortTempDir(t), exec.CommandContext(t.Context(), fakePath(t, version))
	fake.Env = append(os.Environ(), "TF_PLUGIN_MAGIC_COOKIE=any", "PLUGIN_UNIX_SOCKET_DIR="+dir)
	handshake, err := fake.StdoutPipe()
	check(t, errors.Join(err, fake.Start()))
	t.Cleanup(func() { _ = fake.Wait() })
	_, err = bufio.NewReader(handshake).ReadString('\n')
	check(t, err)
	conn, err := transporttest.Dial(dir + "/plugin")
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return client{conn, t, version}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return message(string(data))
}

func sameAnswer(t *testing.T, what string, got, want answer) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		equal := reflect.DeepEqual(got.Messages, want.Messages)
		got.Messages, want.Messages = nil, nil
		t.Errorf("%s: messages equal: %t\nproxied: %+v\ndirect:  %+v", what, equal, got, want)
	}
}

func TestEveryMethodIsForwardedUnchanged(t *testing.T) {
	for _, version := range []int{5, 6} {
		plain, proxied := direct(t, version), serve(t, version, proxy.Config{}).configured(nil)
		names := []string{"FromANewerRevision"}
		for _, method := range methodsOf(t, version) {
			names = append(names, string(method.Name()))
		}
		for i, name := range names {
			if strings.HasPrefix(name, "Stop") || name == "Configure" || name == "ConfigureProvider" {
				continue // answered by the proxy, and tested by name
			}
			for _, md := range [][]string{{"code", "7", "copies", "0"}, {"said-bin", "\x00\xff"}} {
				request := noise(byte(i), 2000)
				sameAnswer(t, fmt.Sprint(name, md), proxied.call(name, request, md...), plain.call(name, request, md...))
			}
		}
	}
}

func TestEveryShapeIsForwardedAtEverySize(t *testing.T) {
	plain, proxied := direct(t, 6), serve(t, 6, proxy.Config{}).configured(nil)
	for _, shape := range []struct {
		method            string
		requests, replies int
	}{{"ReadResource", 1, 1}, {"ListResource", 1, 3}, {"ListResource", 1, 0}, {"WriteStateBytes", 3, 1}, {"FromANewerRevision", 2, 2}, {"FromANewerRevision", 0, 1}} {
		// At once, so that one call's bytes would show in another.
		var calls sync.WaitGroup
		for i, size := range []int{0, 1000, 1100, 16000, 17000, 4<<20 - 100, 4<<20 + 100} {
			var requests [][]byte
			for j := range shape.requests {
				requests = append(requests, noise(byte(i*4+j), size))
			}
			calls.Go(func() {
				md := []string{"copies", fmt.Sprint(shape.replies)}
				sameAnswer(t, fmt.Sprint(shape, size), proxied.exchange(shape.method, requests, md...), plain.exchange(shape.method, requests, md...))
			})
		}
		calls.Wait()
	}
	md := []string{"copies", "2", "code", "9"}
	sameAnswer(t, "an error after messages", proxied.call("ListResource", nil, md...), plain.call("ListResource", nil, md...))
}
