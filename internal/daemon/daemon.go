// Package daemon runs a proxy with a control socket, and talks to one that runs.
package daemon

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/proxy"
)

// Status is the proxy's status, and the daemon's own.
type Status struct {
	Pid        int  `json:"pid"`
	Goroutines int  `json:"goroutines"`
	Stopping   bool `json:"stopping"`
	proxy.Status
}

type daemon struct {
	proxy *proxy.Proxy
	// stopping ends when new runs are to be refused, and forced when the rest are to be failed.
	stopping, forced context.Context
	stop, force      context.CancelFunc
}

// Serve runs until it is told to stop, and returns when nothing is left. The
// first signal lets runs under way finish, and the second does not.
func Serve(config *settings.Settings, log *slog.Logger, signals <-chan os.Signal) error {
	config.Proxy.Logger = log
	p, err := proxy.New(config.Proxy)
	if err != nil {
		return err
	}
	defer p.Close()
	d := &daemon{proxy: p}
	d.forced, d.force = context.WithCancel(context.Background())
	d.stopping, d.stop = context.WithCancel(d.forced)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer d.force()
	tasks.Go(func() { d.watch(signals) })

	// Bound before the providers are ready, so that an early command waits its turn.
	listener, err := rundir.Listen(rundir.ControlSocket(p.Status().Dir))
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := d.addProviders(config.Providers()); err != nil {
		return err
	}
	server := &http.Server{Handler: d.routes(), ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn)}
	defer func() { _ = server.Close() }()
	tasks.Go(func() { _ = server.Serve(ownUserOnly{listener}) })
	tasks.Go(d.returnMemoryWhenIdle)
	log.Info("ready", "dir", p.Status().Dir)

	<-d.stopping.Done()
	log.Info("stopping", "runs", p.Status().Runs)
	ctx, cancel := context.WithTimeout(d.forced, config.DrainTimeout)
	defer cancel()
	if p.Drain(ctx) != nil && p.Status().Runs > 0 {
		log.Warn("failing the runs that are left", "runs", p.Status().Runs)
	}
	return nil
}

func (d *daemon) watch(signals <-chan os.Signal) {
	for _, next := range []func(){d.stop, d.force} {
		select {
		case <-signals:
			next()
		case <-d.forced.Done():
		}
	}
}

func (d *daemon) addProviders(providers []proxy.Provider) error {
	group, ctx := errgroup.WithContext(d.stopping)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, provider := range providers {
		group.Go(func() error { return d.proxy.Add(ctx, provider) })
	}
	if err := group.Wait(); d.stopping.Err() == nil {
		return err
	}
	return nil
}

func (d *daemon) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(Status{Pid: os.Getpid(), Goroutines: runtime.NumGoroutine(), Stopping: d.stopping.Err() != nil, Status: d.proxy.Status()})
	})
	mux.HandleFunc("GET /reattach", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(d.proxy.Reattach()))
	})
	mux.HandleFunc("POST /stop", func(_ http.ResponseWriter, r *http.Request) {
		if d.stop(); r.URL.Query().Has("force") {
			d.force()
		}
	})
	return mux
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
