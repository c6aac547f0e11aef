//go:build linux

package control

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfpool/tfpool/internal/rundir"
)

// clientOf returns a client whose daemon is a handler. With none, no daemon is running.
func clientOf(t *testing.T, handler http.HandlerFunc) Client {
	dir, err := os.MkdirTemp("", "tfp")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if handler != nil {
		listener, err := rundir.Listen(rundir.ControlSocket(dir))
		if err != nil {
			t.Fatal(err)
		}
		web := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
		go func() { _ = web.Serve(listener) }()
		t.Cleanup(func() { _ = web.Close() })
	}
	return Client{Dir: dir}
}

// The shim starts a daemon, replaces one, asks again or goes without, according to these errors.
func TestEachWayOfGettingNoAnswerHasItsOwnError(t *testing.T) {
	for want, handler := range map[error]http.HandlerFunc{
		ErrNotRunning: nil,
		ErrOlder:      http.NotFound,
		ErrHungUp:     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		os.ErrDeadlineExceeded: func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		client := clientOf(t, handler)
		if errors.Is(want, os.ErrDeadlineExceeded) {
			client.HeaderTimeout = 10 * time.Millisecond
		}
		if _, err := client.Share(ShareRequest{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnOlderDaemonThatAnOperatorStartedIsNotStopped(t *testing.T) {
	var stopped atomic.Bool
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		stopped.CompareAndSwap(false, r.URL.Path == "/stop")
		status := Status{Pid: os.Getpid()} // whose arguments lack OnDemandFlag
		status.IdleSeconds = 60
		_ = json.NewEncoder(w).Encode(status)
	})
	if client.StopOlder() || stopped.Load() {
		t.Error("it was stopped")
	}
	if !clientOf(t, nil).StopOlder() {
		t.Error("one that is gone counts as stopped")
	}
}
