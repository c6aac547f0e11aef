package rig

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	metricsservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// Collector receives OTLP on loopback, over gRPC and HTTP at one address.
type Collector struct {
	traceservice.UnimplementedTraceServiceServer
	// Endpoint is the variable that sends telemetry here, as NAME=value.
	Endpoint string

	mu      sync.Mutex
	spans   []*tracepb.Span
	metrics strings.Builder
}

// StartCollector starts one for the rest of the test.
func (l *Lab) StartCollector() *Collector {
	l.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	l.Check(err)
	c, overGRPC, mux := &Collector{Endpoint: "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String()}, grpc.NewServer(), http.NewServeMux()
	traceservice.RegisterTraceServiceServer(overGRPC, c)
	metricsservice.RegisterMetricsServiceServer(overGRPC, metricsReceiver{collector: c})
	mux.Handle("/", overGRPC)
	mux.Handle("/v1/traces", overHTTP(c.Export))
	mux.Handle("/v1/metrics", overHTTP(metricsReceiver{collector: c}.Export))
	server := &http.Server{Handler: mux, Protocols: &http.Protocols{}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	l.Cleanup(func() { _ = server.Close() })
	return c
}

func overHTTP[Request, Response proto.Message](export func(context.Context, Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var zero Request
		request, _ := zero.ProtoReflect().New().Interface().(Request)
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = export(r.Context(), request)
	}
}

// Export receives spans.
func (c *Collector) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricsReceiver struct {
	metricsservice.UnimplementedMetricsServiceServer
	collector *Collector
}

func (m metricsReceiver) Export(_ context.Context, request *metricsservice.ExportMetricsServiceRequest) (*metricsservice.ExportMetricsServiceResponse, error) {
	m.collector.mu.Lock()
	defer m.collector.mu.Unlock()
	m.collector.metrics.WriteString(prototext.Format(request))
	return &metricsservice.ExportMetricsServiceResponse{}, nil
}

// Received returns the spans so far, and the metrics as text.
func (c *Collector) Received() ([]*tracepb.Span, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans, c.metrics.String()
}
