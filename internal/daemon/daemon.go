// Package daemon runs a proxy with a control socket, and talks to one that runs.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/tfpool/tfpool/internal/orphans"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/internal/telemetry"
	"github.com/tfpool/tfpool/proxy"
)

// Options say how a daemon begins and ends.
type Options struct {
	Log *slog.Logger
	// The first of Signals lets runs under way finish, and the second does not.
	Signals <-chan os.Signal
	// Ready, if set, is called when commands are answered.
	Ready func()
	// OnDemand makes the daemon exit when it has been idle for long.
	OnDemand bool
}

type daemon struct {
	config *settings.Settings
	proxy  *proxy.Proxy
	log    *slog.Logger
	// leaving is set if the daemon stops for want of work, so that a late caller starts another.
	leaving         atomic.Bool
	ready           atomic.Bool
	metricsAddress  string
	fallbackCounter metric.Int64Counter
	// stopping ends when new runs are to be refused, and forced when the rest are to be failed.
	stopping, forced context.Context
	stop, force      context.CancelFunc

	mu        sync.Mutex
	fallbacks Fallbacks
}

// Serve runs until it is told to stop, and returns when nothing is left.
func Serve(config *settings.Settings, options Options) error {
	log := options.Log
	config.Proxy.Logger = log
	reaping, stopReaping := context.WithCancel(context.Background())
	var reaper sync.WaitGroup
	defer reaper.Wait()
	defer stopReaping()
	reaper.Go(func() { orphans.Reap(reaping) })

	exporters, err := telemetry.Start(log, config.MetricsAddress != "")
	defer exporters.Close()
	if err != nil && !options.OnDemand {
		return err
	} else if err != nil { // nobody is there to correct it, and runs must not pay for it
		log.Warn("telemetry is off", "error", err)
	}
	config.Proxy.TracerProvider, config.Proxy.MeterProvider = exporters.Traces, exporters.Metrics
	p, err := proxy.New(config.Proxy)
	if err != nil {
		return err
	}
	defer p.Close()
	d := &daemon{config: config, proxy: p, log: log, fallbacks: Fallbacks{Reasons: []string{}}}
	d.forced, d.force = context.WithCancel(context.Background())
	d.stopping, d.stop = context.WithCancel(d.forced)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer d.force()
	tasks.Go(func() { d.watch(options.Signals) })

	if err := d.countFallbacks(exporters.Metrics); err != nil {
		return err
	}
	stopEndpoints, err := d.serveEndpoints(exporters.Scrape, &tasks)
	if err != nil {
		return err
	}
	defer stopEndpoints()

	// Bound before the providers are ready, so that an early command waits its turn.
	listener, err := rundir.Listen(rundir.ControlSocket(p.Status().Dir))
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := d.addProviders(config.Providers()); err != nil {
		return err
	}
	server := d.controlServer()
	defer func() { _ = server.Close() }()
	tasks.Go(func() { _ = server.Serve(ownUserOnly{listener}) })
	tasks.Go(d.returnMemoryWhenIdle)
	if options.OnDemand {
		tasks.Go(d.leaveWhenIdle)
	}
	d.ready.Store(true)
	log.Info("ready", "dir", p.Status().Dir)
	if options.Ready != nil {
		options.Ready()
	}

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
