package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/pool"
)

// Creates take up to an hour, and so can a wait behind them.
var secondsBuckets = metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800)

// Meters are a proxy's metrics.
type Meters struct {
	calls, waits, limits metric.Float64Histogram
	registration         metric.Registration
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
			report(counts[string(state)], spans.State.String(string(state)))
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
		report(s.Replies.Hits, spans.Remembered.Bool(true))
		report(s.Replies.Misses, spans.Remembered.Bool(false))
	}},
	{"tfpool.schemas", "{schema}", "Schemas served, trimmed or whole.", true, func(s Status, report observe) {
		report(s.Schemas.Trimmed, spans.Trimmed.Bool(true))
		report(s.Schemas.Whole, spans.Trimmed.Bool(false))
	}},
}

func byReason(counts map[string]int, report observe) {
	for reason, count := range counts {
		report(count, spans.Reason.String(reason))
	}
}

// StartMeters reads the figures from status whenever the provider, which may be nil, collects them.
func StartMeters(provider metric.MeterProvider, status func() Status) (*Meters, error) {
	m := &Meters{}
	meter := cmp.Or(provider, metric.MeterProvider(noop.NewMeterProvider())).Meter(spans.Scope)
	var callsErr, waitsErr, limitsErr error
	m.calls, callsErr = meter.Float64Histogram("rpc.server.call.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of the CLI's calls."), secondsBuckets)
	m.waits, waitsErr = meter.Float64Histogram("tfpool.queue.wait",
		metric.WithUnit("s"), metric.WithDescription("Time until a call had a backend, or room to start one."), secondsBuckets)
	m.limits, limitsErr = meter.Float64Histogram("tfpool.limit.wait",
		metric.WithUnit("s"), metric.WithDescription("Time that calls waited for their provider's max-calls or max-calls-per-second."), secondsBuckets)

	problems := []error{callsErr, waitsErr, limitsErr}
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
	m.registration, err = meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		status := status()
		for _, step := range []Work{Hash, Start, Schema, Validation, Configure} {
			observer.ObserveFloat64(saved, status.Account.Saved[string(step)], metric.WithAttributes(spans.Work.String(string(step))))
		}
		for reason, seconds := range status.Account.AvoidableByReason {
			observer.ObserveFloat64(avoidable, seconds, metric.WithAttributes(spans.Reason.String(reason)))
		}
		for i, f := range figures {
			f.read(status, func(value int, labels ...attribute.KeyValue) {
				observer.ObserveInt64(instruments[i], int64(value), metric.WithAttributes(labels...))
			})
		}
		return nil
	}, observables...)
	return m, errors.Join(append(problems, err)...)
}

// Measurement is a call, as the metrics count it.
type Measurement struct {
	Seconds float64
	Labels  map[attribute.Key]string
	// LimitSeconds is the part that it waited for its provider's limits.
	LimitSeconds float64 `json:",omitempty"`
}

// Called counts a call that has returned.
func (m *Meters) Called(call Measurement) {
	labels := make([]attribute.KeyValue, 0, len(call.Labels))
	for name, value := range call.Labels {
		labels = append(labels, name.String(value))
	}
	m.calls.Record(context.Background(), call.Seconds, metric.WithAttributes(labels...))
	if call.LimitSeconds > 0 {
		m.limits.Record(context.Background(), call.LimitSeconds, metric.WithAttributes(spans.Provider.String(call.Labels[spans.Provider])))
	}
}

// Queued counts a wait for a backend, or for room to start one.
func (m *Meters) Queued(took time.Duration) { m.waits.Record(context.Background(), took.Seconds()) }

// Stop ends the reading of the status.
func (m *Meters) Stop() {
	if m.registration != nil {
		_ = m.registration.Unregister()
	}
}
