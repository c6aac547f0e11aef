package main

import (
	"os/exec"
	"strings"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/reattach"
)

var noChanges = []string{"plan", "-detailed-exitcode"}

func awsConfig(moto rig.Moto, region, resources string) rig.Files {
	return rig.Files{"main.tf": rig.Require(tools.AWS6) + moto.Provider(region, rig.DummyKeys) + resources}
}

// serve starts a daemon for the rest of the workload.
func (b *bench) serve(lab *rig.Lab, flags ...string) *rig.Daemon {
	d := lab.Serve(flags...)
	b.stops = append(b.stops, func() { d.Stop() })
	return d
}

// launch starts a provider as upjet's scheduler does, and returns its variable and its pid.
func (b *bench) launch(source, path string, env ...string) (string, int) {
	cmd := exec.Command("sh", "-c", `exec "$0" 2>/dev/null`, path)
	cmd.Env = append(env, "TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "PLUGIN_PROTOCOL_VERSIONS=5")
	job := b.Start(cmd)
	b.stops = append(b.stops, job.Kill)
	b.Await("the provider listens", func() bool { return strings.Contains(job.Output(), "|grpc") })
	entries := reattach.Entries{}
	entries.Add(reattach.Source(source), reattach.NewEntry(5, job.Pid(), strings.Split(job.Output(), "|")[3]))
	return reattach.Variable + "=" + entries.String(), job.Pid()
}

func (b *bench) stopResidents() {
	for _, stop := range b.stops {
		stop()
	}
	b.stops = nil
}

func running(name string, w rig.Workspace, args []string, residents ...int) contender {
	c := contender{name: name, residents: residents, once: func(m *meter) []time.Duration { return []time.Duration{m.run(w, args...)} }}
	if residents != nil && name != direct {
		c.repeats = quickRepeats
	}
	return c
}

// threeWays returns the usual contenders for one command in one workspace.
func (b *bench) threeWays(w rig.Workspace, d *rig.Daemon, provider tools.Tool, args []string) []contender {
	variable, pid := b.launch(provider.Source(), b.Tool(provider))
	if args[0] == "plan" {
		b.checkPlans(w.Shimmed(d), w, w.With(variable))
	}
	return []contender{running(plain, w, args), running(direct, w.With(variable), args, pid), running(pooled, w.Shimmed(d), args, d.Pid())}
}

// checkPlans stops unless all make the same plan. The first shows each, as it is quick.
func (b *bench) checkPlans(ways ...rig.Workspace) {
	var first string
	for i, w := range ways {
		w.Must("plan", "-out=saved")
		if plan := b.Canonical(ways[0].Must("show", "-json", "saved").Stdout); i == 0 {
			first = plan
		} else if plan != first {
			b.Fatalf("the plans differ:\n%s\n%s", first, plan)
		}
	}
}

// applied returns a workspace, plain, whose resources exist.
func (b *bench) applied(cli tools.Tool, d *rig.Daemon, files rig.Files) rig.Workspace {
	w := b.NewWorkspace(b.Tool(cli), files)
	w.Must("init")
	w.Shimmed(d).Must("apply", "-auto-approve")
	d.Command("recycle").Succeed() // or the apply's backend would count towards the plans' memory
	return w
}

// sibling copies a workspace, with its link to the mirror and its state.
func sibling(w rig.Workspace) rig.Workspace {
	from := w.Dir
	w.Dir = w.NewDir("ws")
	w.Start(exec.Command("cp", "-a", from+"/.", w.Dir)).Succeed()
	return w
}
