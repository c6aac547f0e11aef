package proxy_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/transport/transporttest"
	"github.com/tfpool/tfpool/proxy"
)

// refusalIn decodes an answer as the CLI would, and returns it as text if it is an error.
func refusalIn(t *testing.T, method protoreflect.MethodDescriptor, a answer) string {
	t.Helper()
	if len(a.Messages) != 1 {
		t.Fatalf("%s: want one message: %+v", method.Name(), a)
	}
	reply := dynamicpb.NewMessage(method.Output())
	check(t, proto.Unmarshal(a.Messages[0], reply))
	text := prototext.Format(reply)
	if !strings.Contains(text, "ERROR") && !strings.HasPrefix(text, "error") {
		t.Errorf("%s: not an error: %q", method.Name(), text)
	}
	return text
}

func TestACallThatNeedsConfigureIsRefusedWithoutOne(t *testing.T) {
	for version, want := range map[int]int{5: 12, 6: 19} {
		s := serve(t, version, proxy.Config{})
		s.configured(nil) // somebody else's
		c, refused := s.dial(), 0
		for _, method := range methodsOf(t, version) {
			name := string(method.Name())
			if !protocol.ByVersion(version).Method("/" + string(method.Parent().FullName()) + "/" + name).Kind.NeedsConfigure() {
				continue
			}
			refused++
			if text := refusalIn(t, method, c.call(name, nil)); !strings.Contains(text, name+" arrived on a connection that has not been configured") {
				t.Errorf("%s: %s", name, text)
			}
		}
		if refused != want {
			t.Errorf("protocol %d: %d methods need Configure, want %d", version, refused, want)
		}
	}
}

func TestACallerWhoseContextCannotBeReadGetsNoEmptySuccess(t *testing.T) {
	s := serve(t, 6, proxy.Config{})
	gone := shortTempDir(t)
	t.Chdir(gone)
	check(t, os.Remove(gone))
	c := s.dial()
	for _, method := range methodsOf(t, 6) {
		a := c.call(string(method.Name()), nil)
		text := a.Error
		if a.Code != codes.FailedPrecondition {
			text = refusalIn(t, method, a)
		}
		if !strings.Contains(text, "was removed") || !strings.Contains(text, "from a directory that exists") {
			t.Errorf("%s: %s", method.Name(), text)
		}
	}
}

func TestCallsBeforeConfigureNeverReachAConfiguredProcess(t *testing.T) {
	s := serve(t, 6, proxy.Config{})
	blank := s.dial().introduce("CallFunction", nil)
	if adopted := s.configured(nil).introduce("CallFunction", nil); adopted.header("pid") != blank.header("pid") {
		t.Error("the idle blank backend was not the one configured")
	}
	for _, method := range []string{"CallFunction", "MoveResourceState", "ValidateResourceConfig", "GetProviderSchema", "FromANewerRevision"} {
		if a := s.dial().introduce(method, nil); a.header("configure-calls") != "0" {
			t.Errorf("%s reached a configured process", method)
		}
	}
}

func TestConfigureIsSentOnceAndItsReplyRepeated(t *testing.T) {
	s := serve(t, 6, proxy.Config{Share: proxy.ShareAll})
	first := s.dial().introduce("ConfigureProvider", message("a"))
	sameAnswer(t, "the second Configure", s.dial().introduce("ConfigureProvider", message("a")), first)
	c := s.configured(message("a"))
	c.call("ConfigureProvider", message("b"))
	if a := c.introduce("ReadResource", nil); a.header("pid") == first.header("pid") || a.header("configure-calls") != "1" {
		t.Errorf("a session that was configured again is on %v", a.Header)
	}
}

func TestAProcessIsAskedForItsSchemaOnlyIfItNeedsThat(t *testing.T) {
	optional := protocol.AppendBytes(nil, 6, protocol.AppendVarint(nil, 2, 1))
	for schema, want := range map[string]string{string(message("old")): "1", string(optional): "0"} {
		s := serve(t, 6, proxy.Config{})
		s.dial().call("GetProviderSchema", nil, "reply-bin", schema)
		s.configured(message("takes over the process that gave the schema"))
		if got := s.configured(nil).introduce("ReadResource", nil).header("schema-calls"); got != want {
			t.Errorf("%s schema calls, want %s", got, want)
		}
	}
}

func TestOnlySuccessfulValidationsBeforeConfigureAreRemembered(t *testing.T) {
	diagnostic := func(severity uint64) string {
		return string(protocol.AppendBytes(nil, 1, protocol.AppendVarint(nil, 1, severity)))
	}
	s := serve(t, 6, proxy.Config{})
	for _, test := range []struct {
		name       string
		client     client
		method     string
		md         []string
		remembered bool
	}{
		{"a validation", s.dial(), "ValidateResourceConfig", nil, true}, // first, or the others would steer the call that primes the process
		{"a warning", s.dial(), "ValidateResourceConfig", []string{"reply-bin", diagnostic(2)}, true},
		{"no identity schemas", s.dial(), "GetResourceIdentitySchemas", []string{"code", "12", "copies", "0"}, true},
		{"an error", s.dial(), "ValidateResourceConfig", []string{"reply-bin", diagnostic(1)}, false},
		{"a status", s.dial(), "ValidateResourceConfig", []string{"code", "13", "copies", "0"}, false},
		{"a function", s.dial(), "CallFunction", nil, false},
		{"after Configure", s.configured(nil), "ValidateResourceConfig", nil, false},
	} {
		first := test.client.call(test.method, message(test.name), test.md...)
		second := test.client.call(test.method, message(test.name), append(test.md, "introduce", "1")...)
		if remembered := second.header("pid") == ""; remembered != test.remembered || second.Code != first.Code {
			t.Errorf("%s: remembered: %t, with %v", test.name, remembered, second.Code)
		}
	}
}

func TestPerProcessStateMovesTheSession(t *testing.T) {
	s := serve(t, 6, proxy.Config{Share: proxy.ShareAll})
	seen := map[string]bool{s.configured(nil).introduce("ReadResource", nil).header("pid"): true}
	for _, method := range []string{"OpenEphemeralResource", "ConfigureStateStore", "ConfigureStateStore"} {
		c := s.configured(nil)
		pid := c.introduce(method, nil).header("pid")
		if seen[pid] || c.introduce("ReadResource", nil).header("pid") != pid {
			t.Errorf("%s did not move its session to a process of its own", method)
		}
		seen[pid] = true
	}
}

func TestGoPluginsServicesNeverReachABackend(t *testing.T) {
	c := serve(t, 6, proxy.Config{}).configured(nil)
	before := c.introduce("ReadResource", nil).header("pid")
	if a := c.call("/plugin.GRPCController/Shutdown", nil); a.Code != codes.OK || c.introduce("ReadResource", nil).header("pid") != before {
		t.Errorf("Shutdown: %+v", a)
	}
	if a := c.call("/tfplugin5.Provisioner/GetSchema", nil); a.Code != codes.Unimplemented {
		t.Errorf("another service: %+v", a)
	}
	for _, held := range []string{"/plugin.GRPCBroker/StartStream", "/plugin.GRPCStdio/StreamStdio"} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		stream, err := transporttest.Open(ctx, c.ClientConn, held)
		check(t, err)
		if err := stream.RecvMsg(new([]byte)); status.Code(err) != codes.Canceled {
			t.Errorf("%s was not held open: %v", held, err)
		}
	}
}

func TestCloseLeavesNoDescriptorOrFile(t *testing.T) {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(entries)
	}
	serve(t, 6, proxy.Config{}).Close() // Go opens its poller once
	before := descriptors()
	s := serve(t, 6, proxy.Config{})
	c := s.configured(nil)
	c.introduce("OpenEphemeralResource", nil)
	s.Close()
	check(t, c.Close())
	if left, _ := os.ReadDir(s.Status().Dir); len(left) > 0 || descriptors() != before {
		t.Errorf("left %v, and %d descriptors more", left, descriptors()-before)
	}
}

func TestARememberedValidationHoldsNoDefaultOfAnotherRun(t *testing.T) {
	s := serve(t, 5, proxy.Config{})
	request := protocol.AppendBytes(nil, 1, message("as written"))
	s.dial().call("PrepareProviderConfig", request, "reply-bin", string(protocol.AppendBytes(nil, 1, message("with a secret default"))))
	if again := s.dial().call("PrepareProviderConfig", request); string(again.Messages[0]) != string(request) || s.Status().Replies.Hits != 1 {
		t.Errorf("%q", again.Messages)
	}
}
