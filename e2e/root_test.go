package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/control"
)

// The tests in this file act as a second user, or mount file systems for one, which only root
// can do. For anyone else, "make test" lists them as not run.

func needsRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("NOT RUN: it needs root")
	}
}

func TestAnotherUserIsRefused(t *testing.T) {
	needsRoot(t)
	const nobody = 65534
	l := newLab(t)
	dir := l.NewDir("theirs")
	for _, path := range []string{l.Root, programs.Dir} {
		l.Check(os.Chmod(path, 0o755))
	}
	l.Check(os.Chown(dir, nobody, nobody))
	asNobody := func(args ...string) *rig.Job {
		cmd := exec.Command(programs.Tfpool(), append(args, "--dir", dir)...)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return l.Start(cmd)
	}
	for _, command := range []string{"serve", "env"} {
		l.Tfpool(command, "--dir", dir).Fail("owned by uid 65534", "--dir")
	}

	daemon := asNobody("serve", testProviderFlag(6))
	l.Await("the daemon is there", func() bool { return !daemon.Running() || strings.Contains(daemon.Output(), "ready") })
	variable := strings.NewReplacer("export ", "", "'", "", "\n", "").Replace(asNobody("env").Succeed().Stdout)
	l.reattached(&rig.Daemon{Reattach: variable}, reporting("", "")).Go("plan").Fail("another user", "uid 0", "uid 65534", "as tfpool's user")
	asNobody("stop").Succeed()
	daemon.Succeed()
}

func TestAnImageLosesNoStateOnSIGTERM(t *testing.T) {
	needsRoot(t)
	tfpoolImage := newLab(t).thisRelease() + "/" + releaseName + ".oci.tar"
	upjets := "ENV TERRAFORM_PROVIDER_SOURCE=tfpool/test TERRAFORM_NATIVE_PROVIDER_PATH=/terraform/provider-mirror/registry.terraform.io/tfpool/test/6.0.0/linux_" +
		runtime.GOARCH + "/terraform-provider-test_v6.0.0"
	for _, test := range sample([]struct {
		recipe, controller, env, abandon, label string
		providers, warmed                       bool
	}{
		{"upjet.Dockerfile", "provider", upjets, "1", "slow", false, true},
		{"provider-terraform.Dockerfile", "crossplane-terraform-provider", "", "", "partial", true, true},
		{"atlantis.Dockerfile", "docker-entrypoint.sh", "", "1", "slow", false, false},
		{"terraform-exec.Dockerfile", "tf-runner", `ENTRYPOINT ["tf-runner"]`, "", "partial", true, true},
	}, 0) {
		t.Run(test.recipe, func(t *testing.T) {
			l := newLab(t)
			built, gate := l.buildImage(test.recipe, test.controller, test.env, tfpoolImage, test.providers), gate{l, l.Temp + "/gate"}
			same(t, "the image's user", built.User, "65532")
			same(t, "the cache has more than a protocol version", built.sharedEntries(l) > 2, test.warmed)
			var dirs []string
			for i := range 13 {
				config := labelled(fmt.Sprint(i%2)) + thing("test_thing", "a", "")
				if i == 12 {
					config = labelled("slow") + thing("test_thing", "a", strings.ReplaceAll(gate.script(), l.Temp, "/tmp"))
				}
				l.Write(fmt.Sprintf("%s/%d/main.tf", l.Temp, i), rig.RequireTest(6)+config)
				dirs = append(dirs, fmt.Sprint("/tmp/", i))
			}
			l.Check(os.Mkdir(gate.dir, 0o755))
			l.build(l.Temp, "chown -R 2000:2000 .")

			env := []string{"ABANDON=" + test.abandon, "TFPOOL_STRICT=1"}
			if test.recipe == "atlantis.Dockerfile" { // its Helm chart replaces PATH
				var values struct{ ExtraPath string }
				l.Check(yaml.Unmarshal([]byte(l.Read("../deploy/atlantis-values.yaml")), &values))
				env = append(env, "PATH="+values.ExtraPath+":/plugins:/usr/local/bin:/usr/bin:/bin")
			}
			pod := built.run(l, l.Temp, env, dirs)
			l.Await("the slow apply writes", func() bool { return len(gate.arrivals()) > 0 || !pod.Running() })
			first, _ := l.ChildrenOf(pod.Pid())
			if len(first) != 1 {
				t.Fatal(pod.Output())
			}
			copies, _ := filepath.Glob(l.Temp + "/*/tfpool-packages-*")
			same(t, "copies of a package in the image", len(copies), 0)
			l.Check(syscall.Kill(first[0], syscall.SIGTERM))
			l.Await("the controller exits", func() bool { return strings.Contains(pod.Output(), "the controller exits") })
			gate.open()

			same(t, "exit code", pod.Wait().Code, 42)
			matches(t, pod.Output(), `^uid=2000 parent=[01] home=false writable=false native=""$`, `^Schemas:   36 trimmed, 0 whole$`)
			same(t, "tfpool is pid 1", strings.Contains(pod.Output(), "tfpool (pid 1) is serving"), built.Entrypoint[0] != test.controller)
			same(t, "the image's cache served the pod", !strings.Contains(pod.Output(), "schema fetch"), test.warmed)
			for i := range 13 {
				contains(t, l.Read(fmt.Sprintf("%s/%d/.terraform.lock.hcl", l.Temp, i)), "h1:")
				label := fmt.Sprint(i % 2)
				if i == 12 {
					label = test.label
				}
				contains(t, l.Read(fmt.Sprintf("%s/%d/terraform.tfstate", l.Temp, i)), fmt.Sprintf(`"label": %q`, label))
			}
		})
	}
}

func TestARunNeverGetsTheGroupsOfWhoeverStartedTheDaemon(t *testing.T) {
	needsRoot(t)
	l := newLab(t)
	w := l.installed(tools.Terraform, reporting("", `file = "/proc/self/status"`)).Shimmed(l.OnDemand()).With(l.portable())
	first := w.Command("plan")
	first.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Groups: []uint32{4242}}}
	matches(t, l.Start(first).Succeed().Stdout, `Groups:\s+4242`)
	same(t, "the next run has the group", regexp.MustCompile(`Groups:\s+4242`).MatchString(observe(w).File), false)
}

func TestAReadOnlyOrFullCacheCostsNoResult(t *testing.T) {
	needsRoot(t)
	l := newLab(t)
	d, mounted := l.OnDemand(), l.mountTmpfs("size=4k")
	w := l.installed(tools.Terraform, reporting("", "")).With(l.portable(), "TFPOOL_CACHE_DIR="+mounted)
	l.Write(mounted+"/filler", strings.Repeat("x", 4096))
	same(t, "pooled with a full cache", startedByTfpool(apply(w.Shimmed(d))), true)
	d.Stop()
	l.Check(os.RemoveAll(d.Dir))

	l.Check(syscall.Mount("", mounted, "", syscall.MS_REMOUNT, "size=10m"))
	differ(t, "asked at first", len(l.asked(w, "plan")), 0)
	l.Check(syscall.Mount("", mounted, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	w.Shimmed(d).Must("plan")
	remembered := d.Settle().Replies.Misses
	d.Command("recycle").Succeed()
	w.Shimmed(d).Must("plan")
	same(t, "more was asked after recycle", d.Settle().Replies.Misses > 2*remembered, true)
}

// mountTmpfs mounts a new file system on a new directory.
func (l lab) mountTmpfs(options string) string {
	dir := l.NewDir("volume")
	l.Check(syscall.Mount("", dir, "tmpfs", 0, "mode=700,"+options))
	l.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func TestADirWithNoInodesLeftFailsNoShimmedRun(t *testing.T) {
	needsRoot(t)
	l := newLab(t)
	volume, d := l.mountTmpfs("nr_inodes=64"), l.OnDemand()
	d.Dir = volume + "/pool"
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable())
	l.Check(os.Mkdir(d.Dir, 0o700))
	for _, when := range []string{"before the daemon starts", "while it runs"} {
		l.Check(os.Mkdir(volume+"/filler", 0o700))
		for i := 0; os.WriteFile(fmt.Sprint(volume, "/filler/", i), nil, 0o600) == nil; i++ {
			same(t, "the inodes run out", i < 64, true)
		}
		process := observe(w)
		same(t, when+": pooled, and in the daemon", []bool{startedByTfpool(process), inDaemon(d, process)}, []bool{true, false})
		l.Check(os.RemoveAll(volume + "/filler"))
		same(t, when+": in the daemon afterwards", inDaemon(d, observe(w)), true)
	}
	contains(t, l.Read(l.Temp+"/tfpool-0/tfpool.log"), "no space left on device")
	contains(t, d.Log(), "cannot create files in its dir", "no space left on device")
}

func TestAWorkspacesVolumeCanBeUnmountedAfterAPlan(t *testing.T) {
	needsRoot(t)
	l := newLab(t)
	d := l.OnDemand()
	// plan returns the volume and the backend. A package of the workspace's own could keep the volume busy too.
	plan := func(credentials string) (string, int) {
		w := l.installed(tools.Terraform, reporting(fmt.Sprintf("credentials_file = %q", credentials), ""))
		ownCopy(w)
		volume := l.mountTmpfs("size=256m")
		l.Write(volume+"/ws/token", "secret")
		l.Start(exec.Command("cp", "-a", w.Dir+"/.", volume+"/ws")).Succeed()
		w.Dir = volume + "/ws"
		return volume, observe(w.Shimmed(d).With(l.portable())).Pid
	}
	volume, portable := plan("token")
	d.Settle()
	l.Check(syscall.Unmount(volume, 0))
	same(t, "the portable backend is warm", rig.Alive(portable), true)

	volume, pinned := plan("../ws/token")
	same(t, "a pinned backend holds its volume", errors.Is(syscall.Unmount(volume, 0), syscall.EBUSY), true)
	// Another test waits for such a backend to end by itself.
	d.Command("recycle").Succeed()
	l.Await("the pinned backend has ended", func() bool { return !rig.Alive(pinned) })
	l.Await("the volume is unmounted", func() bool { return syscall.Unmount(volume, 0) == nil })
}

// asUser hands the lab to a user who has no other process or file, and returns a way to run scripts
// as that user. In them, $0 is the shim and $1 is tfpool. The user's daemon is stopped at the end.
func (l lab) asUser(uid int, d *rig.Daemon, env ...string) func(script string) *rig.Job {
	w := l.installed(tools.Terraform157, "variable \"label\" { default = \"\" }\n"+reporting("label = var.label", ""))
	cli := l.NewDir("bin") + "/terraform" // the tools may be in a home that only root can enter
	l.Start(exec.Command("cp", w.CLI, cli)).Succeed()
	w.CLI = cli
	w = w.Shimmed(d).With(l.portable()).With(env...)
	l.Check(os.Chmod(programs.Dir, 0o755))
	l.Start(exec.Command("chown", "-hR", fmt.Sprint(uid), l.Root)).Succeed()
	run := func(script string) *rig.Job {
		cmd := exec.Command("sh", "-ec", script, w.CLI, l.Programs.Tfpool())
		cmd.Dir, cmd.Env = w.Dir, w.Env
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
		return l.Start(cmd)
	}
	l.Cleanup(func() { run(`"$1" stop --force`).Succeed() })
	return run
}

// unusedUID differs between test programs that run at once, since the kernel counts a user's threads across all of them.
func unusedUID() int { return 20000 + rand.IntN(40000) }

func TestIdleBackendsLeaveThreadsForNewRuns(t *testing.T) {
	needsRoot(t)
	l := newLoadLab(t)
	run := l.asUser(unusedUID(), &rig.Daemon{Dir: l.NewDir("d")}, "GOMAXPROCS=2")
	run(`for i in $(seq 20); do prlimit --nproc=128 "$0" plan -var label=$i; done`).Succeed()
	var status control.Status
	l.Check(json.Unmarshal([]byte(run(`"$1" status --json`).Succeed().Stdout), &status))
	same(t, "each run had a new backend, and idle ones made room", []bool{status.Pool.Started >= 20, status.Pool.Ended["room"] > 0}, []bool{true, true})
}

// The default dir is then in /tmp itself, so the test must not be a user who may have a daemon there.
func TestATempDirTooLongForASocketCostsNoPooling(t *testing.T) {
	needsRoot(t)
	l := newLab(t)
	uid, temp := unusedUID(), l.Temp+"/"+strings.Repeat("x", 149-len(l.Temp))
	dir := fmt.Sprint("/tmp/tfpool-", uid)
	l.Check(os.Mkdir(temp, 0o700))
	l.Check(os.Mkdir(dir, 0o700))
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	l.Check(os.Chown(dir, uid, uid))
	run := l.asUser(uid, &rig.Daemon{}, "TMPDIR="+temp)
	contains(t, run(`"$0" plan`).Succeed().Stdout, "PLUGIN_UNIX_SOCKET_DIR="+dir)
}

func TestAFullDiskLeavesNothingHalfInstalled(t *testing.T) {
	needsRoot(t)
	p, files, lock := withLargePackage(newLab(t), tools.Terraform157, false)
	p.checkout(files).with("TFPOOL_CACHE_DIR="+p.mountTmpfs("size=1m")).init("a store with no room", supplied)

	volume := p.mountTmpfs("size=100m")
	w := p.checkout(files).shimmed.With("TF_PLUGIN_CACHE_DIR=" + volume)
	w.Must("init")
	p.Check(syscall.Mount("", volume, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	p.registry.Downloads()
	p.checkout(files).shimmed.With("TF_PLUGIN_CACHE_DIR=" + volume).Must("init")
	same(t, "downloads beside a read-only plugin cache", p.registry.Downloads(), 0)

	w = p.shimmed
	w.Dir = p.mountTmpfs("size=100m")
	w.Put(files)
	w.Must("init")
	p.Check(errors.Join(os.RemoveAll(w.Path(".terraform")), os.Remove(w.Path(lockFile))))
	w.Put(rig.Files{"filler": strings.Repeat("x", 50<<20)})
	w.Go("init").Fail("no space left")
	same(t, "the lock file", textOrNone(w, lockFile), "(no such file)")
	w.Put(rig.Files{"filler": ""})
	w.Must("init")
	same(t, "the lock file", textOrNone(w, lockFile), lock)
	w.With("TFPOOL_DISABLE=1").Must("plan")
}
