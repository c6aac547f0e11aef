// Package daemon runs a proxy as a long-lived process with a control socket. Package
// control is its client.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/telemetry"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/server"
)

// Options say how a daemon begins and ends.
type Options struct {
	Log *slog.Logger
	// Signals stop the daemon. The first lets runs under way finish, the second interrupts
	// them, and the third exits without waiting.
	Signals <-chan os.Signal
	// Ready, if set, is called once the control socket answers.
	Ready func()
	// OnDemand makes the daemon exit after being idle for twice idle-timeout.
	OnDemand bool
	// Controller, if set, is a command to run. Signals are passed on to it, and the daemon
	// stops after it exits.
	Controller []string
}

type daemon struct {
	Options
	config *settings.Settings
	// fingerprint is that of the settings as they were loaded.
	fingerprint string
	proxy       *server.Server
	tasks       sync.WaitGroup

	exporters *telemetry.Telemetry

	// The three stages of a shutdown. Cancelling one also cancels those before it. When
	// stopping ends, new runs are refused. When forced ends, the remaining runs are
	// interrupted. When life ends, the daemon stops waiting for them.
	stopping, forced, life context.Context
	stop, force, abort     context.CancelFunc
	// drained is closed once no run is left. Read interrupted only after that.
	drained     chan struct{}
	interrupted []server.InterruptedRun
	ready       atomic.Bool
	// leaving is set if the daemon is stopping because it was idle or is being replaced. A caller
	// that arrives then is told to start another.
	leaving    atomic.Bool
	controller atomic.Pointer[os.Process]
	guardian   guardian
	cores      cores

	metricsAddress  string
	fallbackCounter metric.Int64Counter
	mu              sync.Mutex
	fallbacks       control.Fallbacks
}

// Serve runs until it is told to stop, and returns when nothing is left. If the
// controller fails, the error is an ExitCode.
func Serve(config *settings.Settings, options Options) error {
	reaping, stopReaping := context.WithCancel(context.Background())
	var reaper sync.WaitGroup
	defer reaper.Wait()
	defer stopReaping()
	reaper.Go(func() { process.ReapOrphans(reaping) })

	exporters, err := telemetry.Start(options.Log, config.MetricsAddress != "")
	if err != nil {
		return err
	}
	defer exporters.Close()
	config.Proxy.Logger, config.Proxy.TracerProvider, config.Proxy.MeterProvider = options.Log, exporters.Traces, exporters.Metrics
	p, err := server.New(config.Proxy, ledger.Settings{File: config.File(), NeedsRestart: !options.OnDemand})
	if err != nil {
		return err
	}
	defer p.Close()

	d := &daemon{Options: options, config: config, fingerprint: config.Fingerprint(), proxy: p, exporters: exporters, drained: make(chan struct{}), fallbacks: control.Fallbacks{Reasons: []string{}}}
	d.life, d.abort = context.WithCancel(context.Background())
	d.forced, d.force = context.WithCancel(d.life)
	d.stopping, d.stop = context.WithCancel(d.forced)
	defer d.tasks.Wait()
	defer d.abort()
	d.tasks.Go(d.watchSignals)
	if err := d.countFallbacks(exporters.Metrics); err != nil {
		return err
	}
	stopEndpoints, err := d.serveEndpoints(exporters.Scrape)
	if err != nil {
		return err
	}
	defer stopEndpoints()
	return d.serve()
}

func (d *daemon) serve() error {
	// Listen before the providers are ready, so that an early command waits instead of failing.
	dir := d.proxy.Status().Dir
	listener, err := rundir.Listen(rundir.ControlSocket(dir))
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := d.addProviders(); err != nil || d.stopping.Err() != nil {
		return err
	}
	web := d.controlServer()
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second) // time to finish answering "tfpool stop"
		defer cancel()
		_, _ = web.Shutdown(ctx), web.Close()
	}()
	d.tasks.Go(func() { _ = web.Serve(ownUserOnly{listener}) })
	d.tasks.Go(d.returnMemoryWhenIdle)
	d.tasks.Go(d.keepBook)
	d.tasks.Go(func() { d.mend(listener) })
	if d.OnDemand {
		d.tasks.Go(d.exitWhenIdle)
	}
	d.ready.Store(true)
	d.Log.Info("ready", "dir", dir)
	if d.Ready != nil {
		d.Ready()
	}

	if d.Controller != nil {
		err = d.supervise(dir)
		d.guardian.Hold() // if the controller crashed, its CLIs' pipes have just lost their reader
		d.stop()
	}
	<-d.stopping.Done()
	d.drain()
	return err
}

func (d *daemon) addProviders() error {
	group, ctx := errgroup.WithContext(d.stopping)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, provider := range d.config.Providers() {
		group.Go(func() error { return d.proxy.Add(ctx, provider) })
	}
	if err := group.Wait(); d.stopping.Err() == nil {
		return err
	}
	return nil
}
