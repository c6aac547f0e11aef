package telemetry

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/limittest"
)

func TestTheMostThatARelayHolds(t *testing.T) {
	var relay Relay
	log, tracer := relay.Logger(), relay.Traces().Tracer("")
	limittest.BothSides(t, "log records", 10000, 16<<20, func(count int) bool {
		for range count {
			log.Info("x")
		}
		return len(relay.Take().Log) == count
	})
	limittest.BothSides(t, "spans", 10000, 64<<20, func(count int) bool {
		for range count {
			_, span := tracer.Start(t.Context(), "x")
			span.End()
		}
		return len(relay.Take().Spans) == count
	})
}

// Whatever an own proxy sends, each span is exported once, and no record can forge a line of the log.
func FuzzUpdate(f *testing.F) {
	f.Add([]byte(`{"Spans": [{"Trace": "0af7651916cd43dd8448eb211c80319c", "ID": "b7ad6b7169203331", "LinkedID": "x", "Attributes": [{"Key": "a", "Number": 1}]}],
		"Log": [{"Level": "WARN", "Message": "a\nb", "Attributes": [{"Key": "level", "Switch": true}, {"Text": "\n"}]}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var update control.Update
		if json.Unmarshal(line, &update) != nil {
			return
		}
		recorder := tracetest.NewSpanRecorder()
		(&Telemetry{spans: []sdktrace.SpanProcessor{recorder}}).Export(update.Spans)
		var log bytes.Buffer
		WriteLog(slog.New(slog.NewTextHandler(&log, nil)), update.Log)
		if len(recorder.Ended()) != len(update.Spans) || bytes.Count(log.Bytes(), []byte("\n")) > len(update.Log) {
			t.Errorf("%d spans, and this log:\n%s", len(recorder.Ended()), &log)
		}
	})
}
