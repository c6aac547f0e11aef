package main

import (
	_ "embed"
	"fmt"
	"path/filepath"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

//go:embed network.tf
var network string

const moduleInterface = `
variable "unit" {}
variable "upstream" { default = "none" }
output "vpc" { value = aws_vpc.main.id }
output "upstream" { value = var.upstream }
`

// rootConfig takes moto's URL and the bucket.
const rootConfig = `
iam_role = "arn:aws:iam::123456789012:role/deploy"

remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket                      = %[2]q
    key                         = "${path_relative_to_include()}/state"
    region                      = "us-east-1"
    endpoints                   = { s3 = %[1]q }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
`

func unitDir(i int) string { return fmt.Sprint("live/unit", i) }

// repository has one module, and units that form a tree: three depend on each.
func (b *bench) repository(moto rig.Moto, bucket string) rig.Files {
	files := rig.Files{
		"module/main.tf": rig.Require(tools.AWS6) + moto.Provider(region, defaultTags("unit", "var.unit")) + network + moduleInterface,
		"live/root.hcl":  fmt.Sprintf(rootConfig, moto, bucket),
	}
	for i := range *units {
		config := "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\nterraform { source = \"../../module\" }\n"
		upstream := `"none"`
		if i > 0 {
			config += fmt.Sprintf("dependency \"upstream\" { config_path = \"../../%s\" }\n", unitDir((i-1)/3))
			upstream = "dependency.upstream.outputs.vpc"
		}
		files[unitDir(i)+"/terragrunt.hcl"] = config + fmt.Sprintf("inputs = { unit = \"unit%d\", upstream = %s }\n", i, upstream)
		files[unitDir(i)+"/"+lockFile] = b.awsLockFile(tools.Terraform)
	}
	return files
}

// terragrunt is the real one, planning every unit from a clean checkout.
func terragrunt(b *bench) {
	const bucket = "states"
	moto := b.startMoto()
	moto.S3Backend(b.Lab, tools.Terraform, bucket) // for the bucket: Terragrunt writes the block
	files := b.repository(moto, bucket)
	checkout := func() rig.Workspace {
		w := b.NewWorkspace(b.Tool(tools.Terraform), files)
		w.Env = append(fixedKeys(), b.pluginCache(), "AWS_REGION="+region, "AWS_ENDPOINT_URL="+string(moto))
		return w
	}
	// runAll has Terragrunt run the workspace's CLI, which is the shim or the real one.
	runAll := func(w rig.Workspace, args ...string) func() {
		w = w.With("TG_TF_PATH=" + w.CLI)
		w.CLI, w.Dir = b.Tool(tools.Terragrunt), w.Path("live")
		return func() { w.Must(append([]string{"run", "--all", "--non-interactive", "--"}, args...)...) }
	}
	runAll(b.chore(checkout()), "apply")()

	planning := func(via route) func(int) turn {
		return func(int) turn {
			w := checkout()
			return turn{work: runAll(via(w), "plan", "-out="+planFile), outcome: func() outcome { return b.unitOutcomes(w) }}
		}
	}
	// Terragrunt assumes the role anew in each run, so no run finds a warm backend that warming up could wait for.
	p := b.serveAWS()
	planning(p.shim)(untimed).work()
	b.wholeJob(b.race(fmt.Sprintf("Terragrunt, %d units of 25 resources", *units),
		way{name: plain, single: true, prepare: planning(unchanged)},
		way{name: pooled, resident: p.daemon.Pid(), slow: true, prepare: planning(p.shim)})[pooled], 8)
}

// unitOutcomes reads each unit where Terragrunt ran it. A saved plan holds the state that it was made from.
func (b *bench) unitOutcomes(checkout rig.Workspace) outcome {
	found := outcome{}
	for i := range *units {
		plans, err := filepath.Glob(checkout.Path(unitDir(i) + "/.terragrunt-cache/*/*/" + planFile))
		b.Check(err)
		if len(plans) != 1 {
			b.Fatalf("%s has the plans %q, and should have one", unitDir(i), plans)
		}
		w := checkout
		w.Dir = filepath.Dir(plans[0])
		found[unitDir(i)+"'s plan"], found["what init left in "+unitDir(i)] = b.savedPlan(w), b.installed(w)
		found[unitDir(i)+"'s lock file"] = b.Read(checkout.Path(unitDir(i) + "/" + lockFile))
	}
	return found
}
