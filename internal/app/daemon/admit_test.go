//go:build linux

package daemon

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// start runs a daemon with default settings in this process.
func start(t *testing.T, onDemand bool) (control.Client, *settings.Settings) {
	dir, err := os.MkdirTemp("", "tfp")
	if err != nil {
		t.Fatal(err)
	}
	config := settings.New()
	config.Proxy.Dir = dir
	signals, ready, ended := make(chan os.Signal, 3), make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- Serve(config, Options{Log: slog.New(slog.DiscardHandler), Signals: signals, OnDemand: onDemand, Ready: func() { close(ready) }})
	}()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for range cap(signals) { // this process counts as a run, and only the third signal does not wait for it
			signals <- os.Interrupt
		}
		if err := <-ended; err != nil {
			t.Error(err)
		}
		_ = os.RemoveAll(dir)
	})
	return control.Client{Dir: dir}, config
}

func TestWhenADaemonServesRefusesOrMakesWay(t *testing.T) {
	type change = func(*control.ShareRequest)
	otherVersion := func(r *control.ShareRequest) { r.Version = "another" }
	sharesNothing := func(r *control.ShareRequest) { r.Settings, r.Demands.Share = "others", sharing.AmongNone }
	for name, c := range map[string]struct {
		onDemand bool
		changes  []change
		leaves   bool
		refusal  string
	}{
		"the same settings":                  {onDemand: true},
		"another version":                    {onDemand: true, changes: []change{otherVersion}, leaves: true, refusal: "stopping"},
		"another version, and an operator's": {changes: []change{otherVersion}},
		"a caller that has its address":      {onDemand: true, changes: []change{otherVersion, func(r *control.ShareRequest) { r.HasEntries = true }}},
		"a shim that would start none":       {onDemand: true, changes: []change{sharesNothing, func(r *control.ShareRequest) { r.WouldStart = false }}, refusal: "share = reads"},
		"less sharing, and an operator's":    {changes: []change{sharesNothing}, refusal: "share = reads"},
	} {
		t.Run(name, func(t *testing.T) {
			client, config := start(t, c.onDemand)
			request := control.ShareRequest{Prospect: &workspace.Prospect{}, Version: control.Version(), Settings: config.Fingerprint(), WouldStart: true}
			for _, change := range c.changes {
				change(&request)
			}
			got, err := client.Share(request)
			if err != nil || got.Leaving != c.leaves || !strings.Contains(got.Refusal, c.refusal) || c.refusal == "" && got.Refusal != "" {
				t.Errorf("%+v: %v", got, err)
			}
		})
	}
}

func TestTheLatestDistinctFallbacksAreListed(t *testing.T) {
	d := &daemon{Options: Options{Log: slog.New(slog.DiscardHandler)}}
	if err := d.countFallbacks(nil); err != nil {
		t.Fatal(err)
	}
	for _, reason := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 2, 11} {
		d.noteFallback(0, fmt.Sprint(reason))
	}
	if got := fmt.Sprint(d.fallbacks); got != "{12 [3 4 5 6 7 8 9 10 2 11]}" {
		t.Error(got)
	}
}
