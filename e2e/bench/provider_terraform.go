package main

import (
	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// providerTerraform is Crossplane's provider-terraform, observing a Workspace that is up to date.
func providerTerraform(b *bench) {
	const name, credentialsFile = "network", "aws-creds.ini"
	credentials := rig.Files{credentialsFile: "[default]\naws_access_key_id = test\naws_secret_access_key = test\n"}
	w := b.checkout(tools.Terraform157, oneVPC(b.startMoto(), `shared_credentials_files = ["`+credentialsFile+`"]`)).With(b.pluginCache())
	w.Put(credentials)
	w.Must("init", "-input=false", "-no-color")
	b.chore(w).Must("workspace", "new", "-no-color", name)
	b.chore(w).Must("apply", "-no-color", "-auto-approve", "-input=false")

	reconciling := func(via route) func(int) turn {
		return func(int) turn {
			// The controller rewrites the file for each reconcile, and points the variable at the latest Workspace.
			w.Put(credentials)
			routed, found := via(w).With("GIT_CRED_DIR="+b.NewDir("uid")), outcome{}
			return turn{
				work: func() {
					routed.Must("workspace", "select", "-no-color", name)
					found["the plan"] = routed.Must("plan", "-no-color", "-input=false", "-detailed-exitcode", "-lock=false").Stdout
					found["the resources"] = routed.Must("state", "list").Stdout
					found["the outputs"] = routed.Must("output", "-json").Stdout
				},
				outcome: func() outcome {
					found["the lock file"] = b.Read(w.Path(lockFile))
					found["the state"] = b.Canonical(b.Read(w.Path("terraform.tfstate.d/" + name + "/" + stateFile)))
					return found
				},
			}
		}
	}
	p := b.serveAWS()
	b.warmUp(p, reconciling(p.shim)(untimed).work)
	b.wholeJob(b.race("provider-terraform's reconcile",
		way{name: plain, slow: true, prepare: reconciling(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), repeats: quickRepeats, prepare: reconciling(p.shim)})[pooled], 35)
}
