// Package spans names what tfpool puts into traces and metrics.
//
// Spans hold names, ids and counts. No error's text goes into one, since a provider's may quote a value.
package spans

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/reattach"
)

// Scope is that of every span and of the proxy's metrics.
const Scope = "github.com/tfpool/tfpool/proxy"

// The attributes.
const (
	Command       = attribute.Key("tfpool.command")
	Provider      = attribute.Key("tfpool.provider")
	Type          = attribute.Key("tfpool.resource.type")
	BackendPid    = attribute.Key("tfpool.backend.pid")
	BackendKey    = attribute.Key("tfpool.backend.key")
	Reused        = attribute.Key("tfpool.backend.reused")
	Remembered    = attribute.Key("tfpool.remembered")
	Retried       = attribute.Key("tfpool.retried")
	Trimmed       = attribute.Key("tfpool.schema.trimmed")
	Sharing       = attribute.Key("tfpool.sharing")
	SharingReason = attribute.Key("tfpool.sharing.reason")
	State         = attribute.Key("tfpool.state")
	Reason        = attribute.Key("tfpool.reason")
	Detail        = attribute.Key("tfpool.detail")
	Work          = attribute.Key("tfpool.work")
	LimitWait     = attribute.Key("tfpool.limit.waited_ms")
	Cure          = attribute.Key("tfpool.cure")
)

// Text keeps a name with stray bytes from making a whole export undecodable.
func Text(key attribute.Key, value string) attribute.KeyValue {
	return key.String(strings.ToValidUTF8(value, "\uFFFD"))
}

// Start starts a span about a provider, under a parent that may be nil.
func Start(tracer trace.Tracer, parent trace.Span, source reattach.Source, name string, options ...trace.SpanStartOption) trace.Span {
	_, span := tracer.Start(trace.ContextWithSpan(context.Background(), parent), name, options...)
	span.SetAttributes(Provider.String(string(source)))
	return span
}

// End ends a span, as failed if there is an error.
func End(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

// None is a span that records nothing.
func None() trace.Span { return trace.SpanFromContext(context.Background()) }
