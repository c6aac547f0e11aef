package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
)

// Spans hold names, ids and counts. No error's text goes into one, since a provider's may quote a value.

const scope = "github.com/tfpool/tfpool/proxy"

const (
	commandKey       = attribute.Key("tfpool.command")
	providerKey      = attribute.Key("tfpool.provider")
	typeKey          = attribute.Key("tfpool.resource.type")
	backendPidKey    = attribute.Key("tfpool.backend.pid")
	backendKeyKey    = attribute.Key("tfpool.backend.key")
	reusedKey        = attribute.Key("tfpool.backend.reused")
	rememberedKey    = attribute.Key("tfpool.remembered")
	retriedKey       = attribute.Key("tfpool.retried")
	trimmedKey       = attribute.Key("tfpool.schema.trimmed")
	sharingKey       = attribute.Key("tfpool.sharing")
	sharingReasonKey = attribute.Key("tfpool.sharing.reason")
	stateKey         = attribute.Key("tfpool.state")
	reasonKey        = attribute.Key("tfpool.reason")
	detailKey        = attribute.Key("tfpool.detail")
	workKey          = attribute.Key("tfpool.work")
	cureKey          = attribute.Key("tfpool.cure")
)

// errorDiagnostic is the error.type of a reply that carries one.
const errorDiagnostic = "diagnostic"

// serverErrors are the statuses that OpenTelemetry's conventions count as a server's errors. A cancelled call is none.
var serverErrors = []code.Code{
	code.Code_UNKNOWN, code.Code_DEADLINE_EXCEEDED, code.Code_UNIMPLEMENTED, code.Code_INTERNAL, code.Code_UNAVAILABLE, code.Code_DATA_LOSS,
}

// text keeps a name with stray bytes from making a whole export undecodable.
func text(key attribute.Key, value string) attribute.KeyValue {
	return key.String(strings.ToValidUTF8(value, "\uFFFD"))
}

func (r *run) startSpan() {
	env := r.caller.Env
	parent := propagation.TraceContext{}.Extract(r.ctx, propagation.MapCarrier{"traceparent": env.Get("TRACEPARENT"), "tracestate": env.Get("TRACESTATE")})
	began := r.owner.Since
	if r.caller.Started.Before(began) && r.id.Pid != 0 {
		began = r.caller.Started
	}
	_, r.span = r.proxy.tracer.Start(parent, strings.TrimSpace("run "+r.command.Name), trace.WithTimestamp(began), trace.WithAttributes(
		commandKey.String(r.command.Name), semconv.ProcessPID(r.id.Pid), text(semconv.ProcessWorkingDirectoryKey, r.caller.Dir)))
}

// startSpan starts a span of the provider's under parent, whatever ctx has.
func (pr *provider) startSpan(parent trace.Span, name string, options ...trace.SpanStartOption) trace.Span {
	_, span := pr.proxy.tracer.Start(trace.ContextWithSpan(context.Background(), parent), name, options...)
	span.SetAttributes(providerKey.String(string(pr.source)))
	return span
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(otelcodes.Error, "")
	}
	span.End()
}

// observe begins the call's span and timing. Call the result with the call's status.
func (c *call) observe() (end func(error)) {
	s, pr := c.session, c.session.dialled
	c.span = trace.SpanFromContext(context.Background())
	if pr.proxy.config.TracerProvider == nil && pr.proxy.config.MeterProvider == nil && !pr.proxy.own.wantsTimings() {
		return func(error) {}
	}
	method := strings.TrimPrefix(c.method.Path, "/")
	name, attributes := method, []attribute.KeyValue{semconv.RPCSystemNameGRPC, semconv.RPCMethod(method)}
	if !c.method.Known() {
		name, attributes[1] = "grpc", semconv.RPCMethod("_OTHER")
	}
	c.span = pr.startSpan(s.span, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attributes...))
	c.span.SetAttributes(rememberedKey.Bool(false))
	if !c.method.Known() {
		c.span.SetAttributes(text(semconv.RPCMethodOriginalKey, method))
	} else if c.typeName != "" {
		c.span.SetAttributes(text(typeKey, c.typeName))
	}
	watched, began := &watchedStream{ServerStream: c.stream, call: c}, time.Now()
	c.stream = watched
	return func(err error) {
		result := code.Code(status.Code(err))
		attributes = append(attributes, semconv.RPCStatusCodeKey.String(result.String()), providerKey.String(string(pr.source)))
		// The CLI asks every provider for identity schemas, which older ones lack.
		expected := result == code.Code_UNIMPLEMENTED && c.method.Kind == protocol.IdentitySchemas
		if slices.Contains(serverErrors, result) && !expected {
			watched.errorType = cmp.Or(watched.errorType, result.String())
		}
		if watched.errorType != "" {
			attributes = append(attributes, semconv.ErrorTypeKey.String(watched.errorType))
			c.span.SetStatus(otelcodes.Error, "")
			s.span.SetStatus(otelcodes.Error, "")
		}
		c.span.SetAttributes(attributes...)
		c.span.End()
		pr.proxy.own.noteCall(time.Since(began), attributes)
		pr.proxy.meters.calls.Record(context.Background(), time.Since(began).Seconds(), metric.WithAttributes(attributes...))
	}
}

// watchedStream notices the errors that travel inside successful replies.
type watchedStream struct {
	grpc.ServerStream
	call      *call
	errorType string
}

func (w *watchedStream) SendMsg(message any) error {
	if frame, ok := message.(*forward.Frame); ok {
		frame.Peek(func(reply []byte) {
			if w.call.method.ReportsError(reply) {
				w.errorType = errorDiagnostic
			}
		})
	}
	return w.ServerStream.SendMsg(message)
}
