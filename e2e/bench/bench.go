package main

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

const (
	region    = "us-west-1"
	lockFile  = ".terraform.lock.hcl"
	stateFile = "terraform.tfstate"
	planFile  = "saved.tfplan"
)

// bench is what one workload runs in.
type bench struct {
	*rig.Lab
	*results
	shared *fixtures
	// residents are the children that stay between turns: moto, daemons and directly reattached providers.
	residents []int
	// choreCache is for the runs that are not measured.
	choreCache string
}

func newBench(t rig.T, shared *fixtures, found *results) *bench {
	t.Cleanup(killChildren)
	return &bench{Lab: rig.NewLab(t, shared.programs, tools.AWS6, tools.Null, tools.Kubernetes), results: found, shared: shared}
}

// startMoto comes first in a workload, when moto is the only child.
func (b *bench) startMoto() rig.Moto {
	moto := b.StartMoto()
	b.residents = children()
	return moto
}

// copyOf copies a directory, and keeps its links.
func (b *bench) copyOf(dir string) string {
	to := b.NewDir("copy")
	b.Start(exec.Command("cp", "-a", dir+"/.", to)).Succeed()
	return to
}

// sibling copies a workspace, with its link to the provider and its state.
func (b *bench) sibling(w rig.Workspace) rig.Workspace {
	w.Dir = b.copyOf(w.Dir)
	return w
}

// chore returns the workspace set up for a run that is not measured. It is quick, and touches no way's daemon or cache.
func (b *bench) chore(w rig.Workspace) rig.Workspace {
	if b.choreCache == "" {
		b.choreCache = b.copyOf(b.warmedCache())
	}
	return w.Shimmed(&rig.Daemon{Dir: filepath.Join(b.Root, "chores")}).With(cacheAt(b.choreCache), "TFPOOL_SHARE=none")
}

// awsWorkspace returns a workspace, plain, whose resources exist.
func (b *bench) awsWorkspace(cli tools.Tool, files rig.Files, env ...string) rig.Workspace {
	w := b.NewWorkspace(b.Tool(cli), files).With(env...)
	w.Put(rig.Files{lockFile: b.awsLockFile(cli)})
	w.Must("init")
	b.chore(w).Must("apply", "-auto-approve")
	return w
}

// oneVPC has no credentials in its provider block, unless arguments add them.
func oneVPC(moto rig.Moto, arguments ...string) rig.Files {
	return rig.Files{"main.tf": rig.Require(tools.AWS6) + moto.Provider(region, arguments...) + rig.VPC + `output "id" { value = aws_vpc.main.id }`}
}

func fixedKeys() []string { return []string{"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test"} }

// sessionKeys returns dummy credentials that no run has had before.
func sessionKeys() []string {
	return []string{"AWS_ACCESS_KEY_ID=test" + rand.Text(), "AWS_SECRET_ACCESS_KEY=" + rand.Text(), "AWS_SESSION_TOKEN=" + rand.Text()}
}

// killChildren ends whatever a failed workload left, which the next would otherwise wait for.
func killChildren() {
	for left := children(); len(left) > 0; left = children() {
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
	}
}

// remove deletes a file if it is there.
func (b *bench) remove(path string) { b.Check(os.RemoveAll(path)) }
