package proxy_test

import (
	"context"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/transport/transporttest"
	"github.com/tfpool/tfpool/proxy"
)

// kill ends the process that gave an answer, and waits until the proxy has noticed.
func (s served) kill(from answer) {
	pid, err := strconv.Atoi(from.header("pid"))
	check(s.t, err)
	check(s.t, syscall.Kill(pid, syscall.SIGKILL))
	for deadline := time.Now().Add(time.Minute); s.Status().Pool.Ended["exited"] == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("the exit went unnoticed")
		}
	}
}

func says(t *testing.T, a answer, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if len(a.Messages) != 1 || !strings.Contains(string(a.Messages[0]), phrase) {
			t.Errorf("want %q in %q %s", phrase, a.Messages, a.Error)
		}
	}
}

func TestStateThatIsLostWithItsProcessFailsTheNextCall(t *testing.T) {
	s := serve(t, 6, proxy.Config{})
	c := s.configured(nil)
	s.kill(c.introduce("OpenEphemeralResource", nil))
	says(t, c.call("CloseEphemeralResource", nil), "exited while it held state for this run")
	if started := s.Status().Pool.Started; started != 1 {
		t.Errorf("%d processes were started", started)
	}
}

func TestAConfigureThatIsRefusedWhenReplayedFailsTheCallsAndCostsOneStart(t *testing.T) {
	s := serve(t, 6, proxy.Config{AssumeOwnContext: true, AdvertisedPid: os.Getpid()}) // so that the session starts on a shared backend
	s.dial().call("GetProviderSchema", nil, "reply-bin", string(protocol.AppendBytes(nil, 6, protocol.AppendVarint(nil, 2, 1))))
	c := s.configured(nil)
	refusal := protocol.ByVersion(6).Method("/tfplugin6.Provider/ConfigureProvider").Failure(&protocol.Diagnostic{Summary: "Login refused"})
	for range 2 {
		says(t, c.call("ApplyResourceChange", nil, "reply-bin", string(refusal)), "Login refused", "The call was not sent")
	}
	if started := s.Status().Pool.Started; started != 2 {
		t.Errorf("%d processes were started", started)
	}
}

// panicking is a log handler that panics once, at a given message.
type panicking struct {
	slog.Handler
	at       string
	panicked *atomic.Bool
}

func (panicking) Enabled(context.Context, slog.Level) bool { return true }

func (p panicking) Handle(_ context.Context, record slog.Record) error {
	if record.Message == p.at && !p.panicked.Swap(true) {
		panic("as asked")
	}
	return nil
}

func TestAPanicFailsOnlyTheCallThatMetIt(t *testing.T) {
	s := serve(t, 6, proxy.Config{Logger: slog.New(panicking{slog.DiscardHandler, "whole schema", new(atomic.Bool)})})
	bystander := s.configured(nil)
	says(t, s.dial().call("GetProviderSchema", nil), "This is a bug in tfpool")
	bystander.introduce("ApplyResourceChange", nil)
	s.dial().introduce("CallFunction", nil)
}

func TestACancelledStreamOfAnUnknownMethodSparesTheProcess(t *testing.T) {
	c := serve(t, 6, proxy.Config{}).configured(nil)
	before, arrived := c.introduce("ApplyResourceChange", nil).header("pid"), shortTempDir(t)+"/arrived"
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(t.Context(), "touch", arrived))
	defer cancel()
	_, err := transporttest.Open(ctx, c.ClientConn, "/tfplugin6.Provider/FromANewerRevision")
	check(t, err)
	for _, err := os.Stat(arrived); err != nil; _, err = os.Stat(arrived) {
		time.Sleep(5 * time.Millisecond)
	}
	cancel()
	for range 20 {
		time.Sleep(5 * time.Millisecond)
		if after := c.introduce("ApplyResourceChange", nil).header("pid"); after != before {
			t.Fatalf("the session is on process %s, and was on %s", after, before)
		}
	}
}

func TestBadNewsCostsEachSessionAtMostOneStart(t *testing.T) {
	method := protocol.ByVersion(6).Method("/tfplugin6.Provider/ReadResource")
	for name, reply := range map[string][]byte{"an error": method.Failure(&protocol.Diagnostic{Summary: "Expired"}), "gone": nil} {
		s := serve(t, 6, proxy.Config{Share: proxy.ShareAll})
		read := func(c client) string {
			return c.call("ReadResource", nil, "introduce", "1", "reply-bin", string(reply)).header("pid")
		}
		shared := read(s.configured(nil))
		second := s.configured(nil)
		confirmed := read(second)
		if confirmed == shared || read(second) != confirmed || s.Status().Pool.Started != 2 {
			t.Errorf("%s: %+v", name, s.Status().Backends)
		}
		if s.Status().Backends[0].Retired {
			t.Errorf("%s: the shared backend was retired, though the answers were equal", name)
		}
	}
}
