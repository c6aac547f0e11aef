package telemetry

import (
	"cmp"
	"log/slog"
	"os"
	"slices"
	"strings"
	"unicode"
)

const defaultProtocol = "http/protobuf"

// eachExporter calls create for each exporter that the variables name for a signal. OpenTelemetry's
// specification allows a list in any letter case, and asks for a warning about an unknown value. The
// library reads the variables itself and knows one spelling, so create finds them set to that.
func eachExporter(log *slog.Logger, signal string, create func() error) {
	exporterVariable, protocolVariable := "OTEL_"+signal+"_EXPORTER", "OTEL_EXPORTER_OTLP_"+signal+"_PROTOCOL"
	names := strings.FieldsFunc(strings.ToLower(os.Getenv(exporterVariable)), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	// With nothing set, the library would send to localhost.
	if len(names) == 0 && os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT") != "" {
		names = []string{"otlp"}
	}
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || slices.Contains(names, "none") {
		return
	}
	protocol := strings.ToLower(strings.TrimSpace(cmp.Or(os.Getenv(protocolVariable), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"), defaultProtocol)))
	if protocol != "grpc" && protocol != defaultProtocol && slices.Contains(names, "otlp") {
		log.Warn("the OTLP protocol is not known, so "+defaultProtocol+" is used: set OTEL_EXPORTER_OTLP_PROTOCOL to that, or to grpc", "signal", signal)
		protocol = defaultProtocol
	}
	defer setVariable(protocolVariable, protocol)()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		restore := setVariable(exporterVariable, name)
		if create() != nil {
			log.Warn("an exporter is not known or cannot be set up, and is left out: use otlp, console or none", "variable", exporterVariable)
		}
		restore()
	}
}

// setVariable can be undone, since a controller must inherit the variables as they were given.
func setVariable(name, value string) (restore func()) {
	old, wasSet := os.LookupEnv(name)
	_ = os.Setenv(name, value) // it fails only for a malformed name
	return func() {
		if wasSet {
			_ = os.Setenv(name, old)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}
