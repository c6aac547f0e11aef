package telemetry

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
)

// The library must see only spellings that it knows, and a controller the variables as they were.
func FuzzVariables(f *testing.F) {
	f.Add("OTLP, console,otlp", "http/json")
	f.Add("otlp\n", "")
	f.Add("zipkin", " GRPC ")
	f.Fuzz(func(t *testing.T, exporters, protocol string) {
		t.Setenv("OTEL_TRACES_EXPORTER", strings.ReplaceAll(exporters, "\x00", ""))
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", strings.ReplaceAll(protocol, "\x00", ""))
		before := slices.Sorted(slices.Values(os.Environ()))
		var seen []string
		eachExporter(slog.New(slog.DiscardHandler), "TRACES", func() error {
			name, protocol := os.Getenv("OTEL_TRACES_EXPORTER"), os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
			if name == "" || name != strings.ToLower(strings.TrimSpace(name)) || strings.Contains(name, ",") || slices.Contains(seen, name) ||
				name == "otlp" && protocol != "grpc" && protocol != defaultProtocol {
				t.Errorf("exporter %q with protocol %q, after %q", name, protocol, seen)
			}
			seen = append(seen, name)
			return nil
		})
		if !slices.Equal(slices.Sorted(slices.Values(os.Environ())), before) {
			t.Error("the variables have changed")
		}
	})
}
