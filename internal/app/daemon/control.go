package daemon

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/caller"
)

func (d *daemon) status() control.Status {
	status := control.Status{
		Pid: os.Getpid(), Version: control.Version(), MetricsAddress: d.metricsAddress,
		Goroutines: runtime.NumGoroutine(), Stopping: d.stopping.Err() != nil, Status: d.proxy.Status(),
		UnderWay: d.proxy.UnderWay(), DrainSeconds: d.config.DrainTimeout.Seconds(),
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	status.Fallbacks = d.fallbacks
	return status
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
	mux.HandleFunc("POST /stop", d.answerStop)
	mux.HandleFunc("POST "+control.ShareRoute, d.share)
	mux.HandleFunc("POST "+control.LinkRoute, d.link)
	web := d.newServer(mux)
	web.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		peer, _ := caller.PeerOf(conn)
		return context.WithValue(ctx, peerKey{}, peer)
	}
	return web
}

type peerKey struct{}

func (d *daemon) newServer(mux *http.ServeMux) *http.Server {
	return &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, ErrorLog: slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn)}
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
