package main

import (
	"fmt"
	"strconv"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// atlantis plans a pull request in a new clone. Each changes the provider block's tags to ones never seen before.
// The CLI is the default one of Atlantis's image.
func atlantis(b *bench) {
	moto := b.startMoto()
	state := b.Read(b.awsWorkspace(tools.Terraform114, oneVPC(moto), fixedKeys()...).Path(stateFile))

	planning := func(via route) func(int) turn {
		return func(number int) turn {
			pull := strconv.Itoa(100 + number)
			w := b.checkout(tools.Terraform114, oneVPC(moto, defaultTags("change", strconv.Quote(pull))))
			w.Put(rig.Files{stateFile: state})
			saved := w.Path("default.tfplan")
			w = w.With(fixedKeys()...).With(noise("HEAD_COMMIT", "HEAD_BRANCH_NAME", "PULL_AUTHOR", "USER_NAME")...).With(
				b.pluginCache(), "TF_IN_AUTOMATION=true", "WORKSPACE=default", "DIR="+w.Dir, "PLANFILE="+saved, "PULL_NUM="+pull,
				"ATLANTIS_TERRAFORM_VERSION="+tools.Terraform114.Version, "ATLANTIS_TERRAFORM_DISTRIBUTION=terraform",
				fmt.Sprint("ATLANTIS_PR_APPROVED=", number%2 == 0), fmt.Sprint("ATLANTIS_PR_MERGEABLE=", number%3 == 0))
			routed := via(w)
			var printed, shown string
			return turn{
				work: func() {
					routed.Must("init", "-input=false")
					printed = routed.Must("plan", "-input=false", "-refresh", "-out", "default.tfplan").Stdout
					shown = routed.Must("show", "-json", saved).Stdout
				},
				outcome: func() outcome {
					found := b.filesOf(w)
					found["the printed plan"], found["the plan"], found["what init left"] = printed, b.Canonical(shown), b.installed(w)
					return found
				},
			}
		}
	}
	p := b.serveAWS()
	b.warmUp(p, func() { planning(p.shim)(untimed).work() })
	b.wholeJob(b.race("An Atlantis pull request",
		way{name: plain, slow: true, prepare: planning(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), prepare: planning(p.shim)})[pooled], 12)
}
