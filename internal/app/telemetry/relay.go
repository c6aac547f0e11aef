package telemetry

import (
	"context"
	"log/slog"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/app/control"
)

// maxQueued is how many spans, and how many log records, a Relay holds between calls of
// Take. Any more are dropped.
const maxQueued = 10000

// Relay collects spans and log records in a run's own proxy, to be sent to the daemon.
type Relay struct {
	mu     sync.Mutex
	queued control.Telemetry
}

// Take empties the Relay.
func (r *Relay) Take() (taken control.Telemetry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken, r.queued = r.queued, taken
	return taken
}

// Traces returns a provider whose spans go into the Relay.
func (r *Relay) Traces() trace.TracerProvider {
	return sdktrace.NewTracerProvider(sdktrace.WithSyncer(r))
}

// ExportSpans queues spans.
func (r *Relay) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range spans[:min(len(spans), maxQueued-len(r.queued.Spans))] {
		span := control.Span{
			Name: s.Name(), Scope: s.InstrumentationScope().Name, Kind: s.SpanKind(), Status: s.Status().Code, Start: s.StartTime(), End: s.EndTime(),
			Trace: s.SpanContext().TraceID().String(), ID: s.SpanContext().SpanID().String(), Parent: s.Parent().SpanID().String(),
		}
		for _, a := range s.Attributes() {
			span.Attributes = append(span.Attributes, attributeOf(string(a.Key), slog.AnyValue(a.Value.AsInterface())))
		}
		for _, link := range s.Links() {
			span.LinkedTrace, span.LinkedID = link.SpanContext.TraceID().String(), link.SpanContext.SpanID().String()
		}
		r.queued.Spans = append(r.queued.Spans, span)
	}
	return nil
}

// Shutdown does nothing.
func (*Relay) Shutdown(context.Context) error { return nil }

// Logger returns a logger whose records go into the Relay.
func (r *Relay) Logger() *slog.Logger { return slog.New(relayHandler{slog.DiscardHandler, r}) }

// relayHandler queues log records in a Relay. It embeds a handler only to supply WithAttrs
// and WithGroup, which the proxy does not call.
type relayHandler struct {
	slog.Handler
	relay *Relay
}

func (relayHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h relayHandler) Handle(_ context.Context, record slog.Record) error {
	queued := control.LogRecord{Level: record.Level, Message: record.Message}
	for a := range record.Attrs {
		queued.Attributes = append(queued.Attributes, attributeOf(a.Key, a.Value))
	}
	h.relay.mu.Lock()
	defer h.relay.mu.Unlock()
	if len(h.relay.queued.Log) < maxQueued {
		h.relay.queued.Log = append(h.relay.queued.Log, queued)
	}
	return nil
}

func attributeOf(key string, value slog.Value) control.Attribute {
	switch value.Kind() {
	case slog.KindInt64:
		return control.Attribute{Key: key, Number: new(value.Int64())}
	case slog.KindBool:
		return control.Attribute{Key: key, Switch: new(value.Bool())}
	}
	return control.Attribute{Key: key, Text: value.String()}
}

func keyValueOf(a control.Attribute) attribute.KeyValue {
	switch {
	case a.Number != nil:
		return attribute.Int64(a.Key, *a.Number)
	case a.Switch != nil:
		return attribute.Bool(a.Key, *a.Switch)
	}
	return attribute.String(a.Key, a.Text)
}

// WriteLog writes relayed records to a log.
func WriteLog(log *slog.Logger, records []control.LogRecord) {
	for _, record := range records {
		var attributes []slog.Attr
		for _, a := range record.Attributes {
			attributes = append(attributes, slog.Any(a.Key, keyValueOf(a).Value.AsInterface()))
		}
		log.LogAttrs(context.Background(), record.Level, record.Message, attributes...)
	}
}

// Export sends relayed spans on, as if this process had made them.
func (t *Telemetry) Export(spans []control.Span) {
	for _, span := range spans {
		stub := tracetest.SpanStub{
			Name: span.Name, InstrumentationScope: instrumentation.Scope{Name: span.Scope}, SpanKind: span.Kind, Resource: t.self,
			Status: sdktrace.Status{Code: span.Status}, StartTime: span.Start, EndTime: span.End,
			SpanContext: spanContextOf(span.Trace, span.ID), Parent: spanContextOf(span.Trace, span.Parent),
		}
		for _, a := range span.Attributes {
			stub.Attributes = append(stub.Attributes, keyValueOf(a))
		}
		if link := spanContextOf(span.LinkedTrace, span.LinkedID); link.IsValid() {
			stub.Links = []sdktrace.Link{{SpanContext: link}}
		}
		for _, processor := range t.spans {
			processor.OnEnd(stub.Snapshot())
		}
	}
}

// spanContextOf parses hexadecimal ids. All-zero ids, such as a root span's parent, give
// an invalid context.
func spanContextOf(traceID, spanID string) trace.SpanContext {
	config := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled}
	config.TraceID, _ = trace.TraceIDFromHex(traceID)
	config.SpanID, _ = trace.SpanIDFromHex(spanID)
	return trace.NewSpanContext(config)
}
