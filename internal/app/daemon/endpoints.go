package daemon

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
)

// serveEndpoints answers Prometheus and probes. It begins before the providers
// are ready, so that a slow start is not taken for a dead one.
func (d *daemon) serveEndpoints(scrape http.Handler) (stop func(), err error) {
	if d.config.MetricsAddress == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.config.MetricsAddress)
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		return nil, fmt.Errorf("metrics-address: %w: choose a free port on an address of this machine", cause)
	} else if err != nil {
		return nil, errors.New("metrics-address: the host is not known: use an address of this machine")
	}
	d.metricsAddress = listener.Addr().String()

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", scrape)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		d.status() // hangs if the daemon does
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !d.ready.Load() || d.stopping.Err() != nil {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	if d.config.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	server := d.newServer(mux)
	d.tasks.Go(func() { _ = server.Serve(listener) })
	return func() { _ = server.Close() }, nil
}
