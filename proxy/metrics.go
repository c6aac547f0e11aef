package proxy

import (
	"cmp"
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/tfpool/tfpool/pool"
)

// Creates take up to an hour, and so can a wait behind them.
var secondsBuckets = metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800)

type meters struct {
	calls, waits metric.Float64Histogram
	registration metric.Registration
}

// observe gives one value of a figure.
type observe = func(value int, labels ...attribute.KeyValue)

// figure is a metric that is read from the Status. Every label is from a fixed set, or is a provider.
type figure struct {
	name, unit, help string
	grows            bool
	read             func(Status, observe)
}

var figures = []figure{
	{"tfpool.backends", "{backend}", "Provider processes, by state.", false, func(s Status, report observe) {
		counts := map[string]int{}
		for _, b := range s.Backends {
			counts[b.State]++
		}
		for _, state := range []pool.State{pool.Starting, pool.Leased, pool.Idle, pool.Ending} {
			report(counts[string(state)], stateKey.String(string(state)))
		}
	}},
	{"tfpool.backends.limit", "{backend}", "The max-backends setting.", false, func(s Status, report observe) { report(s.MaxBackends) }},
	{"tfpool.backends.started", "{backend}", "Provider processes started.", true, func(s Status, report observe) { report(s.Pool.Started) }},
	{"tfpool.backends.ended", "{backend}", "Provider processes ended, by reason.", true, func(s Status, report observe) { byReason(s.Pool.Ended, report) }},
	{"tfpool.backends.over_limit", "{backend}", "Starts beyond a limit, to break a deadlock.", true, func(s Status, report observe) { report(s.Pool.OverCap) }},
	{"tfpool.memory.usage", "By", "Memory of all backends.", false, func(s Status, report observe) { report(int(s.Memory)) }},
	{"tfpool.memory.limit", "By", "The max-memory setting.", false, func(s Status, report observe) { report(int(s.MaxMemory)) }},
	{"tfpool.memory.own", "By", "Memory of tfpool itself, with the runs' own proxies.", false, func(s Status, report observe) { report(int(s.OwnMemory)) }},
	{"tfpool.runs", "{run}", "Connected CLIs.", false, func(s Status, report observe) { report(s.Runs) }},
	{"tfpool.queue.length", "{call}", "Calls that wait for a backend.", false, func(s Status, report observe) { report(len(s.Waiting)) }},
	{"tfpool.hits", "{session}", "Sessions that found a configured backend.", true, func(s Status, report observe) { report(s.Sessions.Hits) }},
	{"tfpool.misses", "{session}", "Sessions that needed a new backend for a reason that has a cure.", true, func(s Status, report observe) { byReason(s.Sessions.Misses, report) }},
	{"tfpool.expected", "{session}", "Sessions that got a new backend as expected, by reason.", true, func(s Status, report observe) { byReason(s.Sessions.Expected, report) }},
	{"tfpool.replies.size", "By", "Memory of the remembered replies.", false, func(s Status, report observe) { report(s.Replies.Bytes) }},
	{"tfpool.replies", "{reply}", "Schemas and validations, remembered or fetched.", true, func(s Status, report observe) {
		report(s.Replies.Hits, rememberedKey.Bool(true))
		report(s.Replies.Misses, rememberedKey.Bool(false))
	}},
	{"tfpool.schemas", "{schema}", "Schemas served, trimmed or whole.", true, func(s Status, report observe) {
		report(s.Schemas.Trimmed, trimmedKey.Bool(true))
		report(s.Schemas.Whole, trimmedKey.Bool(false))
	}},
}

func byReason(counts map[string]int, report observe) {
	for reason, count := range counts {
		report(count, reasonKey.String(reason))
	}
}

func (p *Proxy) startMeters() error {
	meter := cmp.Or(p.config.MeterProvider, metric.MeterProvider(noop.NewMeterProvider())).Meter(scope)
	var callsErr, waitsErr error
	p.meters.calls, callsErr = meter.Float64Histogram("rpc.server.call.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of the CLI's calls."), secondsBuckets)
	p.meters.waits, waitsErr = meter.Float64Histogram("tfpool.queue.wait",
		metric.WithUnit("s"), metric.WithDescription("Time until a call had a backend, or room to start one."), secondsBuckets)

	problems := []error{callsErr, waitsErr}
	instruments, observables := make([]metric.Int64Observable, len(figures)), make([]metric.Observable, len(figures))
	for i, f := range figures {
		var err error
		if unit, help := metric.WithUnit(f.unit), metric.WithDescription(f.help); f.grows {
			instruments[i], err = meter.Int64ObservableCounter(f.name, unit, help)
		} else {
			instruments[i], err = meter.Int64ObservableUpDownCounter(f.name, unit, help)
		}
		observables[i], problems = instruments[i], append(problems, err)
	}
	saved, savedErr := meter.Float64ObservableCounter("tfpool.saved", metric.WithUnit("s"), metric.WithDescription("Estimated time saved, by the work that was spared."))
	avoidable, avoidableErr := meter.Float64ObservableCounter("tfpool.avoidable", metric.WithUnit("s"), metric.WithDescription("Estimated time of the costs that have a cure, by reason."))
	observables, problems = append(observables, saved, avoidable), append(problems, savedErr, avoidableErr)
	var err error
	p.meters.registration, err = meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		status := p.Status()
		for _, step := range []work{hashWork, startWork, schemaWork, validationWork, configureWork} {
			observer.ObserveFloat64(saved, status.Account.Saved[string(step)], metric.WithAttributes(workKey.String(string(step))))
		}
		for reason, seconds := range status.Account.AvoidableByReason {
			observer.ObserveFloat64(avoidable, seconds, metric.WithAttributes(reasonKey.String(reason)))
		}
		for i, f := range figures {
			f.read(status, func(value int, labels ...attribute.KeyValue) {
				observer.ObserveInt64(instruments[i], int64(value), metric.WithAttributes(labels...))
			})
		}
		return nil
	}, observables...)
	return errors.Join(append(problems, err)...)
}

func (m meters) stop() {
	if m.registration != nil {
		_ = m.registration.Unregister()
	}
}
