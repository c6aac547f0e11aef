package daemon

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/recent"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/proxy"
)

// FallbackMessage is in the log for each fallback, whether the daemon or the shim has decided on it.
const FallbackMessage = "falling back to the plain CLI"

// Status is the proxy's status, and the daemon's own.
type Status struct {
	Pid        int       `json:"pid"`
	Goroutines int       `json:"goroutines"`
	Stopping   bool      `json:"stopping"`
	Fallbacks  Fallbacks `json:"fallbacks"`
	proxy.Status
}

// Fallbacks count what the daemon has left to the plain CLI.
type Fallbacks struct {
	Count int `json:"count"`
	// Reasons are the latest distinct ones, oldest first.
	Reasons []string `json:"reasons"`
}

// Application asks for a run to be admitted.
type Application struct {
	proxy.Launch
	Demands settings.Demands `json:"demands"`
}

// Verdict answers an Application.
type Verdict struct {
	proxy.Admission
	// Leaving asks the caller to start another daemon.
	Leaving bool `json:"leaving"`
}

func (d *daemon) status() Status {
	status := Status{Pid: os.Getpid(), Goroutines: runtime.NumGoroutine(), Stopping: d.stopping.Err() != nil, Status: d.proxy.Status()}
	d.mu.Lock()
	defer d.mu.Unlock()
	status.Fallbacks = d.fallbacks
	return status
}

func (d *daemon) noteFallback(pid int, reason string) {
	d.log.Warn(FallbackMessage, "pid", pid, "reason", reason)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fallbacks = Fallbacks{Count: d.fallbacks.Count + 1, Reasons: recent.Add(d.fallbacks.Reasons, reason)}
}

func (d *daemon) controlServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(d.status())
	})
	mux.HandleFunc("GET /reattach", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(d.proxy.Reattach()))
	})
	mux.HandleFunc("POST /admit", d.admit)
	mux.HandleFunc("POST /recycle", func(http.ResponseWriter, *http.Request) { d.proxy.Recycle() })
	mux.HandleFunc("POST /stop", func(_ http.ResponseWriter, r *http.Request) {
		if d.stop(); r.URL.Query().Has("force") {
			d.force()
		}
	})
	return &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelWarn)}
}

func (d *daemon) admit(w http.ResponseWriter, r *http.Request) {
	var application Application
	if err := json.NewDecoder(r.Body).Decode(&application); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	// The header shows that the daemon is alive. Checking a new package takes longer.
	_ = http.NewResponseController(w).Flush()
	var verdict Verdict
	err := d.config.Meet(application.Demands)
	if err == nil {
		verdict.Admission, err = d.proxy.Admit(r.Context(), application.Launch)
	}
	if err != nil {
		verdict.Fallbacks, verdict.Leaving = []string{err.Error()}, errors.Is(err, proxy.ErrStopping) && d.leaving.Load()
	}
	for _, reason := range verdict.Fallbacks {
		if !verdict.Leaving {
			d.noteFallback(application.Pid, reason)
		}
	}
	_ = json.NewEncoder(w).Encode(verdict)
}

// ownUserOnly hangs up on other users. File modes alone would let root in.
type ownUserOnly struct{ net.Listener }

func (l ownUserOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if peer, err := caller.PeerOf(conn); err == nil && peer.UID == os.Geteuid() {
			return conn, nil
		}
		_ = conn.Close()
	}
}
