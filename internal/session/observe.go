package session

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/spans"
)

// errorDiagnostic is the error.type of a reply that carries one.
const errorDiagnostic = "diagnostic"

// serverErrors are the statuses that OpenTelemetry's conventions count as a server's errors. A cancelled call is none.
var serverErrors = []code.Code{
	code.Code_UNKNOWN, code.Code_DEADLINE_EXCEEDED, code.Code_UNIMPLEMENTED, code.Code_INTERNAL, code.Code_UNAVAILABLE, code.Code_DATA_LOSS,
}

// observe begins the call's span and timing, if anybody reads them. Call the result with the call's status.
func (c *call) observe() (end func(error)) {
	s, endSpan := c.session, func(error) {}
	if c.span = spans.None(); s.services.Observed {
		endSpan = c.trace()
	}
	if s.refusal != nil || !s.run.Book.WantsCalls() {
		return endSpan
	}
	timed := ledger.Call{Provider: string(s.dialled.Source), Type: c.typeName, Began: time.Now(), Parallelism: s.run.Command.Parallelism()}
	if strings.Contains(c.method.Name, "Data") && c.typeName != "" {
		timed.Type = "data." + c.typeName
	}
	return func(err error) {
		timed.Took, timed.Waited = time.Since(timed.Began), time.Duration(c.waited.Load())
		endSpan(err)
		s.run.Book.Called(timed)
	}
}

func (c *call) trace() (end func(error)) {
	s := c.session
	method := strings.TrimPrefix(c.method.Path, "/")
	name, attributes := method, []attribute.KeyValue{semconv.RPCSystemNameGRPC, semconv.RPCMethod(method)}
	if !c.method.Known() {
		name, attributes[1] = "grpc", semconv.RPCMethod("_OTHER")
	}
	c.span = spans.Start(s.services.Tracer, s.span, s.dialled.Source, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attributes...))
	c.span.SetAttributes(spans.Remembered.Bool(false))
	if !c.method.Known() {
		c.span.SetAttributes(spans.Text(semconv.RPCMethodOriginalKey, method))
	} else if c.typeName != "" {
		c.span.SetAttributes(spans.Text(spans.Type, c.typeName))
	}
	errorType, began := "", time.Now()
	c.stream.Sending = func(reply []byte) {
		if c.method.ReportsError(reply) { // such errors travel inside successful replies
			errorType = errorDiagnostic
		}
	}
	return func(err error) {
		result := code.Code(status.Code(err))
		attributes = append(attributes, semconv.RPCStatusCodeKey.String(result.String()), spans.Provider.String(string(s.dialled.Source)))
		// The CLI asks every provider for identity schemas, which older ones lack.
		expected := result == code.Code_UNIMPLEMENTED && c.method.Kind == protocol.IdentitySchemas
		if slices.Contains(serverErrors, result) && !expected {
			errorType = cmp.Or(errorType, result.String())
		}
		if errorType != "" {
			attributes = append(attributes, semconv.ErrorTypeKey.String(errorType))
			c.span.SetStatus(otelcodes.Error, "")
			s.span.SetStatus(otelcodes.Error, "")
		}
		waited := time.Duration(c.waited.Load())
		if c.span.SetAttributes(attributes...); waited > 0 {
			c.span.SetAttributes(spans.LimitWait.Int64(waited.Milliseconds()))
		}
		c.span.End()
		measured := ledger.Measurement{Seconds: time.Since(began).Seconds(), LimitSeconds: waited.Seconds(), Labels: make(map[attribute.Key]string, len(attributes))}
		for _, a := range attributes {
			measured.Labels[a.Key] = a.Value.AsString()
		}
		s.services.Measured(measured)
	}
}
