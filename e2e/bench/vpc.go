package main

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The workloads of one VPC.

const region = "us-west-1"

func warmPlans(b *bench) {
	for _, test := range []struct {
		cli  tools.Tool
		name string
		goal float64
	}{{tools.Terraform, "Terraform 1.15", 40}, {tools.OpenTofu, "OpenTofu 1.11", 40}, {tools.Terraform157, "Terraform 1.5.7", 80}} {
		d := b.serve(b.Lab)
		workload := "One VPC, " + test.name
		rows := b.race(workload, b.threeWays(b.applied(test.cli, d, awsConfig(b.moto, region, rig.VPC)), d, tools.AWS6, noChanges)...)
		b.atLeast(workload+": times faster", rows[pooled].speedup(), test.goal)
		b.atLeast(workload+": times faster than direct", rows[direct].median()/rows[pooled].median(), 30)
		b.stopResidents()
	}
}

// overheads takes a warm plan apart. The differences are small, so its contenders take many short turns.
func overheads(b *bench) {
	collector := b.StartCollector()
	d, traced := b.serve(b.Lab, b.Provider(tools.AWS6)), b.serve(b.With(collector.Endpoint, "OTEL_METRICS_EXPORTER=none"), b.Provider(tools.AWS6))
	w := b.applied(tools.Terraform, d, awsConfig(b.moto, region, rig.VPC))
	contenders := []contender{
		running(pooled, w.Shimmed(d), noChanges, d.Pid()),
		running("without the shim", w.Through(d), noChanges, d.Pid()),
		running("traced", w.Shimmed(traced), noChanges, traced.Pid()),
		running("no provider at all", b.NewWorkspace(w.CLI, rig.Files{"main.tf": "terraform {}"}), noChanges),
	}
	for i := range contenders {
		contenders[i].repeats = 1
	}
	defer func(usual int) { *rounds = usual }(*rounds)
	*rounds *= 30
	rows := b.race("One VPC, overheads", contenders...)
	for _, r := range rows {
		r.peak = 0 // they share a daemon or mapped pages, so it would compare nothing
	}

	time.Sleep(6 * time.Second) // for the last spans, and for the daemon to hand memory back
	spans, _ := collector.Received()
	b.atMost("The shim: added milliseconds", 1000*(rows[pooled].median()-rows["without the shim"].median()), 20)
	b.atMost("Tracing: added per cent", 100*(rows["traced"].median()/rows[pooled].median()-1), 5)
	own := forwardedTime(spans)
	b.atMost(fmt.Sprintf("One VPC: times the limit (no provider, plus %s in forwarded calls)", seconds(own)),
		rows[pooled].median()/(rows["no provider at all"].median()+own), 1.3)
	b.atMost("The idle daemon: MiB of its own", float64(rig.OwnMemory(d.Pid())>>20), 60)
}

// forwardedTime is the median, over runs, of the time in calls that reached a backend.
func forwardedTime(spans []*tracepb.Span) float64 {
	byRun := map[string]time.Duration{}
	for _, span := range spans {
		if span.Kind == tracepb.Span_SPAN_KIND_SERVER && strings.Contains(fmt.Sprint(span.Attributes), "tfpool.backend.pid") {
			byRun[string(span.TraceId)] += time.Duration(span.EndTimeUnixNano - span.StartTimeUnixNano)
		}
	}
	return (&row{times: slices.Collect(maps.Values(byRun))}).median()
}

// misses are the runs that find no warm backend.
func misses(b *bench) {
	d := b.serve(b.Lab)
	w := b.applied(tools.Terraform, d, awsConfig(b.moto, region, rig.VPC))
	overrides := filepath.Join(b.Home, "unhashed.tfrc")
	b.Write(overrides, fmt.Sprintf("provider_installation {\n dev_overrides { \"hashicorp/aws\" = %q }\n}", filepath.Dir(b.Tool(tools.AWS6))))
	other := b.serve(b.Lab)
	inEnvironment, inBlock := sibling(w).Shimmed(d), sibling(w).Shimmed(other)
	inEnvironment.Put(rig.Files{"main.tf": rig.Require(tools.AWS6) + b.moto.Provider(region) + rig.VPC})
	each := func(name string, residents []int, once func(*meter) time.Duration) contender {
		return contender{name: name, residents: residents, once: func(m *meter) []time.Duration { return []time.Duration{once(m)} }}
	}

	rows := b.race("One VPC, no warm backend", running(plain, w, noChanges),
		running("plain, without the package hash", w.With("TF_CLI_CONFIG_FILE="+overrides), noChanges),
		each("new credentials in the environment", []int{d.Pid()}, func(m *meter) time.Duration {
			return m.run(inEnvironment.With("AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY="+rand.Text()), noChanges...)
		}),
		each("new credentials in the provider block", []int{other.Pid()}, func(m *meter) time.Duration {
			inBlock.Put(rig.Files{"main.tf": rig.Require(tools.AWS6) + b.moto.Provider(region, `access_key = "test"`, fmt.Sprintf("secret_key = %q", rand.Text())) + rig.VPC})
			return m.run(inBlock, noChanges...)
		}),
		each("the very first run", nil, func(m *meter) time.Duration {
			began := time.Now()
			fresh := b.serve(b.Lab)
			m.watch(fresh.Pid())
			return time.Since(began) + m.run(w.Shimmed(fresh), noChanges...)
		}))
	b.atLeast("New credentials in the environment: times faster", rows["new credentials in the environment"].speedup(), 4)
	b.atLeast("New credentials in the provider block: times faster", rows["new credentials in the provider block"].speedup(), 2)
	b.atLeast("The very first run: times faster", rows["the very first run"].speedup(), 1)
}

func remoteState(b *bench) {
	d, files := b.serve(b.Lab), awsConfig(b.moto, region, rig.VPC)
	files["backend.tf"] = b.moto.S3Backend(b.Lab, tools.Terraform, "bench")
	rows := b.race("One VPC, state in S3", b.threeWays(b.applied(tools.Terraform, d, files), d, tools.AWS6, noChanges)...)
	b.atLeast("State in S3: times faster", rows[pooled].speedup(), 15)
}

func applies(b *bench) {
	d := b.serve(b.Lab)
	w := b.applied(tools.Terraform, d, awsConfig(b.moto, region, rig.VPC))
	contenders := b.threeWays(w, d, tools.AWS6, []string{"apply", "-auto-approve"})
	for i, c := range contenders {
		contenders[i].repeats, contenders[i].once = 1, func(m *meter) []time.Duration {
			b.Check(os.Remove(w.Path("terraform.tfstate")))
			return c.once(m)
		}
	}
	b.atLeast("An apply that creates a VPC: times faster", b.race("An apply that creates a VPC", contenders...)[pooled].speedup(), 8)
}
