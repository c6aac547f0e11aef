package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func (l lab) with(env ...string) lab { return lab{l.With(env...), l.t} }

// lineages describes each span on one line: its ancestors' names, its own, and its attributes.
func lineages(spans []*tracepb.Span) string {
	byID := map[string]*tracepb.Span{}
	for _, span := range spans {
		byID[string(span.SpanId)] = span
	}
	var lines []string
	for _, span := range spans {
		line, top := span.Name, span
		for parent := byID[string(top.ParentSpanId)]; parent != nil; parent = byID[string(top.ParentSpanId)] {
			line, top = parent.Name+" > "+line, parent
		}
		attributes := map[string]string{}
		for _, attribute := range span.Attributes {
			_, value, _ := strings.Cut(attribute.Value.String(), ":")
			attributes[attribute.Key] = strings.Trim(value, `" `)
		}
		line = fmt.Sprintf("%x-%x > %s | %s", span.TraceId, top.ParentSpanId, line, span.Status.GetCode())
		for _, name := range slices.Sorted(maps.Keys(attributes)) {
			line += " " + name + "=" + attributes[name]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("want %s in:\n%s", pattern, text)
		}
	}
}

func TestAPlansTraceArrivesWithTheRightParents(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			l := newLab(t)
			collector := l.StartCollector()
			d := l.with(collector.Endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol).servePortable()
			parent := func(n byte) string { return hex.EncodeToString(append(make([]byte, 15), n)) + "-00000000000000aa" }
			w := l.workspace(d, reporting("", "")+thing("test_thing", "a", ""))
			w.With("TRACEPARENT=00-" + parent(1) + "-01").Must("plan")
			w.With("TRACEPARENT=00-" + parent(2) + "-01").Must("plan")
			w.Put(rig.Files{"main.tf": reporting("", `file = "/missing"`)})
			w.With("TRACEPARENT=00-"+parent(3)+"-01", "BUILD_ID=7").Go("plan").Fail()
			d.Stop()

			spans, metrics := collector.Received()
			call := func(n byte, method string) string {
				return "^" + parent(n) + " > run plan > session tfpool/test > tfplugin6.Provider/" + method
			}
			matches(t, lineages(spans),
				call(1, `GetProviderSchema > wait > start \| `), call(1, `ConfigureProvider > wait > configure \| `),
				call(1, `GetProviderSchema \| .*remembered=false.*trimmed=true`), call(2, `GetProviderSchema \| .*remembered=true`),
				call(2, `ConfigureProvider > wait \| .*reused=true`),
				call(2, `PlanResourceChange \| STATUS_CODE_UNSET rpc.method=tfplugin6.Provider/PlanResourceChange rpc.status_code=OK rpc.system.name=grpc `+
					`tfpool.backend.pid=\d+ tfpool.provider=tfpool/test tfpool.remembered=false tfpool.resource.type=test_thing$`),
				call(3, `ConfigureProvider \| .*ignored-variables.*detail=environment: BUILD_ID `),
				call(3, `ReadDataSource \| STATUS_CODE_ERROR error.type=diagnostic`),
				`- > teardown \| .*reason=closed`)
			contains(t, metrics, "rpc.server.call.duration", "tfpool.queue.wait", "tfpool.fallbacks")
		})
	}
}

func TestTracesGoToTheConsoleOrNowhere(t *testing.T) {
	l := newLab(t)
	for variable, printed := range map[string]bool{"OTEL_TRACES_EXPORTER=console": true, "OTEL_SERVICE_NAME=alone": false} {
		d := l.with(variable).servePortable()
		l.workspace(d, reporting("", "")).Must("plan")
		d.Stop()
		same(t, variable, strings.Contains(d.Output(), `"Name":"run plan"`), printed)
	}
}

func TestTelemetrySettingsThatAreNotUnderstoodCostOnlyAWarning(t *testing.T) {
	l := newLab(t)
	collector := l.StartCollector()
	for variable, warns := range map[string]bool{
		"OTEL_TRACES_EXPORTER=OTLP": false, "OTEL_TRACES_EXPORTER=otlp,console": false,
		"OTEL_TRACES_EXPORTER=zipkin, otlp": true, "OTEL_EXPORTER_OTLP_PROTOCOL=http/json": true,
	} {
		before, _ := collector.Received()
		w := l.workspace(&rig.Daemon{}, reporting("", "")).With(collector.Endpoint, variable)
		cli := w.CLI
		w.CLI = l.Programs.Tfpool()
		result := w.Must("serve", "--dir", l.NewDir("d"), testProviderFlag(6), "--", "sh", "-ec", `env; unset OTEL_TRACES_EXPORTER; "$0" plan`, cli)
		contains(t, result.Stdout, variable)
		same(t, variable+": a warning", strings.Contains(result.Stderr, "is not known"), warns)
		after, _ := collector.Received()
		same(t, variable+": spans arrived", len(after) > len(before), true)
	}
}

// The collector never answers and the export never times out, so a run that waited for it would hang.
func TestADeadCollectorHoldsUpNoRun(t *testing.T) {
	l := newLab(t)
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	l.Check(err)
	defer func() { _ = deaf.Close() }()
	d := l.with("OTEL_EXPORTER_OTLP_ENDPOINT=http://"+deaf.Addr().String(), "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
		"OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=2").servePortable()
	w := l.workspace(d, reporting("", ""))
	same(t, "backend", observe(w).Pid, observe(w).Pid)
	d.Stop()
}

func (l lab) get(d *rig.Daemon, path string) (code int, body string) {
	l.Helper()
	request, err := http.NewRequest(http.MethodGet, "http://"+d.Status().MetricsAddress+path, nil)
	l.Check(err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	l.Check(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	l.Check(err)
	return response.StatusCode, string(text)
}

func TestPromtoolAcceptsTheScrapeAndTheRules(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--metrics-address=0")
	matches(t, d.Status().MetricsAddress, `^127\.0\.0\.1:`)
	w := l.workspace(d, reporting("", ""))
	w.Must("plan")
	w.Must("plan")
	w.With("BUILD_ID=1").Must("plan")
	d.Settle()
	d.Command("recycle").Succeed()
	_, scrape := l.get(d, "/metrics")
	check := exec.Command(l.Tool(tools.Promtool), "check", "metrics")
	check.Stdin = strings.NewReader(scrape)
	l.Start(check).Succeed()
	matches(t, scrape, `^tfpool_hits_total 1$`, `^tfpool_misses_total{tfpool_reason="environment"} 1$`, `^tfpool_expected_total{tfpool_reason="cold"} 1$`,
		`^tfpool_memory_own_bytes [1-9]`, `^tfpool_backends{tfpool_state="idle"} 0$`,
		`^tfpool_backends_ended_total{tfpool_reason="recycled"} \d`, `^tfpool_schemas_total{tfpool_schema_trimmed="true"} 3$`,
		`^rpc_server_call_duration_seconds_count{.*ReadDataSource.*} 3$`)

	const rules = "../deploy/alerts.yaml"
	l.Start(exec.Command(l.Tool(tools.Promtool), "check", "rules", rules)).Succeed()
	contains(t, scrape, regexp.MustCompile(`tfpool_\w+`).FindAllString(l.Read(rules), -1)...)
	l.Start(exec.Command(l.Tool(tools.Promtool), "test", "rules", "testdata/alerts_test.yaml")).Succeed()
}

func TestProbesFollowTheDaemonsLife(t *testing.T) {
	l := newLab(t)
	codes := func(d *rig.Daemon) (codes []int) {
		for _, path := range []string{"/healthz", "/readyz", "/debug/pprof/heap"} {
			code, _ := l.get(d, path)
			codes = append(codes, code)
		}
		return codes
	}
	same(t, "the address unasked", l.Serve().Status().MetricsAddress, "")
	same(t, "with pprof", codes(l.Serve("--metrics-address=0", "--pprof")), []int{200, 200, 200})
	d, gate := l.servePortable("--metrics-address=0"), l.newGate()
	l.Tfpool("serve", "--dir", l.NewDir("d"), "--metrics-address", d.Status().MetricsAddress).Fail("address already in use", "choose a free port")
	l.workspace(d, reporting("", gate.script())).Go("plan")
	gate.await(1)
	d.Command("stop")
	l.Await("the daemon is stopping", func() bool { return d.Status().Stopping })
	same(t, "while stopping", codes(d), []int{200, 503, 404})
	d.Stop("--force")
}

func TestASecretShowsNowhere(t *testing.T) {
	const secret = "planted-secret"
	l := newLab(t)
	collector, d := l.StartCollector(), l.OnDemand()
	w := l.installed(tools.Terraform, "#").Shimmed(d).With(l.portable(), collector.Endpoint, "TFPOOL_METRICS_ADDRESS=0", "TFPOOL_LOG_FORMAT=json")
	for i := range 2 { // the second differs in every part
		value := fmt.Sprint(secret, i)
		w = w.With("TOKEN=" + value)
		w.Put(rig.Files{"creds": value, "main.tf": reporting(fmt.Sprintf("label = %q\nwarning = %[1]q\ncredentials_file = \"creds\"", value), "") +
			thing("test_thing", "a", fmt.Sprintf("value = %q\nscript = \"log %s\"", value, value))})
		contains(t, fmt.Sprint(observe(w)), value)
		w.Must("apply", "-auto-approve", "-var-file=/dev/null")
	}
	w.Put(rig.Files{"main.tf": thing("test_thing", "b", `script = "panic `+secret+`"`) + `data "test_process" "p" { file = "/` + secret + `" }`})
	w.Go("plan").Fail(secret)
	w.Go("apply", "-auto-approve", "-target=test_thing.b").Fail(secret)

	_, scrape := l.get(d, "/metrics")
	shown := map[string]string{"scrape": scrape, "status": d.Command("status").Succeed().Stdout, "JSON status": d.Command("status", "--json").Succeed().Stdout}
	d.Stop()
	spans, metrics := collector.Received()
	shown["spans"], shown["metrics"], shown["log"] = fmt.Sprint(spans), metrics, d.Log()
	for _, root := range []string{d.Dir, l.Temp, l.Home} {
		l.Check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if contents, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() {
				shown[path] = path + string(contents)
			}
			return err
		}))
	}
	for where, text := range shown {
		if text == "" || strings.Contains(text, secret) {
			t.Errorf("%s is empty or holds the secret:\n%s", where, text)
		}
	}
	for line := range strings.Lines(shown["log"]) {
		same(t, "JSON: "+line, json.Valid([]byte(line)), true)
	}
}
