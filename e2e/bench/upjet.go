package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/reattach"
)

// upjetConfig is the file that upjet generates for one resource. The provider block and the resource are JSON.
func upjetConfig(provider tools.Tool, block, resourceType, resource string) rig.Files {
	_, name, _ := strings.Cut(provider.Source(), "/")
	return rig.Files{"main.tf.json": fmt.Sprintf(`{
  "terraform": {"required_providers": {%q: {"source": %q, "version": %q}}},
  "provider": {%[1]q: %[4]s},
  "resource": {%q: {"example": %s}}
}`, name, provider.Source(), provider.Version, block, resourceType, resource)}
}

// upjetVPC has its key in the provider block, as upjet has.
func upjetVPC(moto rig.Moto, key string) rig.Files {
	block := fmt.Sprintf(`{"region": %q, "access_key": %q, "secret_key": "secret-%[2]s", "skip_metadata_api_check": true,
    "endpoints": {"ec2": %[3]q, "iam": %[3]q, "sts": %[3]q}}`, region, key, moto)
	return upjetConfig(tools.AWS6, block, "aws_vpc", `{"cidr_block": "10.0.0.0/16", "lifecycle": {"prevent_destroy": true}}`)
}

// managedVPC returns the workspace of a resource that exists.
func (b *bench) managedVPC(moto rig.Moto) rig.Workspace {
	w := b.awsWorkspace(tools.Terraform157, upjetVPC(moto, "test"))
	w.Env = nil
	return w
}

// entrypoint starts the daemon as an upjet image does, around a controller that only waits. The
// route gives a CLI what it would inherit from that controller.
func (b *bench) entrypoint(cache string, provider tools.Tool) (pool, route) {
	image := []string{"TERRAFORM_PROVIDER_SOURCE=" + provider.Source(), "TERRAFORM_PROVIDER_VERSION=" + provider.Version}
	p := b.serve(cache, append(image, "TERRAFORM_NATIVE_PROVIDER_PATH="+b.Tool(provider)),
		"--", "sh", "-c", `trap 'kill $!; wait; exit 0' TERM; sleep 86400 >/dev/null 2>&1 & wait`)
	b.Cleanup(func() { p.daemon.Stop() }) // before the rig's own stop, which would kill the controller
	return p, func(w rig.Workspace) rig.Workspace { return p.shim(w.Through(p.daemon)).With(image...) }
}

// reconcile is upjet's observation of a resource. It returns the plan's messages, and stops if they tell of a change.
func (b *bench) reconcile(w rig.Workspace) string {
	w.Must("apply", "-refresh-only", "-auto-approve", "-input=false", "-lock=false", "-json")
	plan := w.Must("plan", "-refresh=false", "-input=false", "-lock=false", "-json")
	var messages []string
	for line := range strings.Lines(plan.Stdout + plan.Stderr) {
		var event struct {
			Message string `json:"@message"`
		}
		b.Check(json.Unmarshal([]byte(line), &event))
		messages = append(messages, event.Message)
	}
	said := strings.Join(messages, "\n")
	if !strings.Contains(said, "0 to add, 0 to change, 0 to destroy") {
		b.Fatalf("the plan finds a change: %v", plan)
	}
	return said
}

// reconciling begins each turn from the same state, since a reconcile rewrites it.
func (b *bench) reconciling(w rig.Workspace, via route) func(int) turn {
	state := rig.Files{stateFile: b.Read(w.Path(stateFile))}
	return func(int) turn {
		w.Put(state)
		routed := via(w)
		var plan string
		return turn{work: func() { plan = b.reconcile(routed) }, outcome: func() outcome { return b.reconciled(w, plan) }}
	}
}

func (b *bench) reconciled(w rig.Workspace, plan string) outcome {
	found := b.filesOf(w)
	found["the plan"] = plan
	return found
}

func upjet(b *bench) {
	moto := b.startMoto()
	w := b.managedVPC(moto)
	p, viaEntrypoint := b.entrypoint(b.copyOf(b.warmedCache()), tools.AWS6)
	plainly, pooling := b.reconciling(w, unchanged), b.reconciling(w, viaEntrypoint)
	b.warmUp(p, pooling(untimed).work)
	b.cheaper(b.race("upjet's reconcile",
		way{name: plain, single: true, prepare: plainly},
		way{name: pooled, resident: p.daemon.Pid(), repeats: quickRepeats, prepare: pooling})[pooled], 100)

	// For a resource that it only observes, upjet deletes the state and imports the resource again.
	id := moto.VPCs(b.Lab, region)[0]
	importing := func(via route) func(int) turn {
		return func(int) turn {
			b.remove(w.Path(stateFile))
			routed := via(w)
			return turn{
				work:    func() { routed.Must("import", "-input=false", "-lock=false", "aws_vpc.example", id) },
				outcome: func() outcome { return b.filesOf(w) },
			}
		}
	}
	importing(viaEntrypoint)(untimed).work()
	b.cheaper(b.race("upjet's reconcile, observe-only",
		way{name: plain, single: true, prepare: importing(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), repeats: quickRepeats, prepare: importing(viaEntrypoint)})[pooled], 50)
}

// upjetTiny is tfpool's worst case against upjet's own scheduler: a provider with no schema to speak of.
func upjetTiny(b *bench) {
	const (
		direct = "reattached directly"
		// The difference between two ways is small, so they take many turns.
		repeats = 10
	)
	w := b.NewWorkspace(b.Tool(tools.Terraform157), upjetConfig(tools.Null, "{}", "null_resource", `{"triggers": {"name": "example"}}`))
	w.Env = nil
	w.Must("init")
	w.Must("apply", "-auto-approve")
	p, viaEntrypoint := b.entrypoint(b.NewDir("cache"), tools.Null)
	pid, viaScheduler := b.schedule(tools.Null)
	b.warmUp(p, b.reconciling(w, viaEntrypoint)(untimed).work)
	rows := b.race("upjet's reconcile, the null provider",
		way{name: plain, prepare: b.reconciling(w, unchanged)},
		way{name: direct, resident: pid, repeats: repeats, prepare: b.reconciling(w, viaScheduler)},
		way{name: pooled, resident: p.daemon.Pid(), repeats: repeats, prepare: b.reconciling(w, viaEntrypoint)})
	b.atMost(rows[pooled].label()+": times the CPU of direct reattach", rows[pooled].cpuEach()/rows[direct].cpuEach(), 1.15)
	b.headline(rows[pooled])
}

// schedule starts a provider as upjet's scheduler does, and returns its pid and the route to it.
func (b *bench) schedule(provider tools.Tool) (int, route) {
	cmd := exec.Command("sh", "-c", `exec "$0" 2>/dev/null`, b.Tool(provider))
	cmd.Env = []string{"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "PLUGIN_PROTOCOL_VERSIONS=5"}
	job := b.Start(cmd)
	b.residents = append(b.residents, job.Pid())
	b.Await("the provider listens", func() bool { return strings.Contains(job.Output(), "|grpc") })
	entries := reattach.Entries{}
	entries.Add(reattach.Source(provider.Source()), reattach.NewEntry(5, job.Pid(), strings.Split(job.Output(), "|")[3]))
	return job.Pid(), func(w rig.Workspace) rig.Workspace { return w.With(reattach.Variable + "=" + entries.String()) }
}
