package main

import (
	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// ci is a GitHub Actions job that creates a VPC, on a new machine, with the cache that an earlier job saved.
func ci(b *bench) {
	files := oneVPC(b.startMoto())
	job := func(via route, pluginCache string) turn {
		w := b.checkout(tools.Terraform, files).With(sessionKeys()...).
			With(noise("GITHUB_RUN_ID", "GITHUB_RUN_NUMBER", "GITHUB_SHA", "RUNNER_NAME", "RUNNER_TRACKING_ID", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")...)
		w = w.With(pluginCache, "CI=true", "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+w.Dir, "TF_IN_AUTOMATION=true", "AWS_REGION="+region)
		routed := via(w)
		step := func(args ...string) rig.Result {
			return routed.With(noise("GITHUB_ACTION", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")...).Must(args...)
		}
		var validated, shown string
		return turn{
			work: func() {
				step("init", "-input=false")
				validated = step("validate").Stdout
				step("plan", "-input=false", "-out="+planFile)
				shown = step("show", "-json", planFile).Stdout
				step("apply", "-input=false", planFile)
			},
			outcome: func() outcome {
				found := b.filesOf(w)
				found["the validation"], found["the plan"], found["what init left"] = validated, b.Canonical(shown), b.installed(w)
				return found.withoutIDs()
			},
		}
	}
	cold := func(cache, pluginCache string) turn {
		p := b.onDemand(cache)
		t := job(p.shim, pluginCache)
		t.finish = p.stop
		return t
	}

	// The earlier job links to the mirror, so its provider is other files than the measured jobs'.
	saved := b.NewDir("cache")
	earlier := cold(saved, "TF_PLUGIN_CACHE_DIR="+b.NewDir("plugins"))
	earlier.work()
	earlier.finish()

	b.wholeJob(b.race("A CI job, from init to apply",
		way{name: plain, single: true, prepare: func(int) turn { return job(unchanged, b.pluginCache()) }},
		way{name: pooled, prepare: func(int) turn { return cold(b.restored(saved), b.pluginCache()) }})[pooled], 8)
}
