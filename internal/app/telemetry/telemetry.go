// Package telemetry sets up the exporters that the standard OTEL_* variables ask for, and
// carries the spans and the log of a run's own proxy to the daemon.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/app/control"
)

// flushTimeout limits how long an unreachable collector can delay shutdown.
const flushTimeout = 2 * time.Second

// Telemetry holds the exporters. A field is nil if its exporter is not turned on.
type Telemetry struct {
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider
	Scrape  http.Handler

	spans     []sdktrace.SpanProcessor
	self      *resource.Resource
	shutdowns []func(context.Context) error
}

// Start sets up the exporters. One that cannot be set up costs a warning. The exporters' own
// error messages are never passed on, since they may contain a variable's value.
func Start(log *slog.Logger, scrape bool) (*Telemetry, error) {
	t, ctx := &Telemetry{}, context.Background()
	otel.SetLogger(logr.Discard())
	otel.SetErrorHandler(&exportErrorHandler{log: log})
	self, _ := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("tfpool"), semconv.ServiceVersion(control.Version())), resource.WithFromEnv())

	t.self = self
	traces := []sdktrace.TracerProviderOption{sdktrace.WithResource(self)}
	eachExporter(log, "TRACES", func() error {
		exporter, err := autoexport.NewSpanExporter(ctx)
		if err == nil {
			processor := sdktrace.NewBatchSpanProcessor(exporter)
			t.spans, traces = append(t.spans, processor), append(traces, sdktrace.WithSpanProcessor(processor))
		}
		return err
	})
	if len(t.spans) > 0 {
		provider := sdktrace.NewTracerProvider(traces...)
		t.Traces, t.shutdowns = provider, append(t.shutdowns, provider.Shutdown)
	}

	var readers []sdkmetric.Option
	eachExporter(log, "METRICS", func() error {
		reader, err := autoexport.NewMetricReader(ctx)
		if err == nil {
			readers = append(readers, sdkmetric.WithReader(reader))
		}
		return err
	})
	if scrape {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo(),
			otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes))
		if err != nil {
			return t, err
		}
		readers, t.Scrape = append(readers, sdkmetric.WithReader(reader)), promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	}
	if len(readers) > 0 {
		provider := sdkmetric.NewMeterProvider(append(readers, sdkmetric.WithResource(self))...)
		t.Metrics, t.shutdowns = provider, append(t.shutdowns, provider.Shutdown)
	}
	return t, nil
}

// Close sends what is left.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var flushes sync.WaitGroup
	for _, shutdown := range t.shutdowns {
		flushes.Go(func() { _ = shutdown(ctx) })
	}
	flushes.Wait()
}

// exportErrorHandler logs a warning about failed exports, at most once a minute.
type exportErrorHandler struct {
	log  *slog.Logger
	mu   sync.Mutex
	last time.Time
}

func (c *exportErrorHandler) Handle(error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last) > time.Minute {
		c.last = time.Now()
		c.log.Warn("telemetry was dropped: check the OTEL_* variables, and that the collector is there")
	}
}
