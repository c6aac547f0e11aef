package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/safefile"
)

// standIn is as bare as an image can be, with each recipe's controller and upjet's variables.
const standIn = `FROM scratch
COPY terraform controller /bin/
COPY mirror /terraform/provider-mirror
COPY cli.tfrc tfpool.hcl /terraform/
COPY empty /proc/
COPY empty /tmp/
COPY cli.tfrc /dev/null
ENV PATH=/bin TF_CLI_CONFIG_FILE=/terraform/cli.tfrc CHECKPOINT_DISABLE=1 TF_CLI_ARGS=-no-color TFPOOL_CONFIG=/terraform/tfpool.hcl
USER 65532
`

// carriedOver is the test provider's profile, with replies that are of use on another machine.
var carriedOver = strings.Replace(portableTest, "{", "{\n  reply-versions = \">= 6.0.0\"", 1)

func labelled(label string) string { return fmt.Sprintf("provider \"test\" { label = %q }\n", label) }

type image struct {
	root, User           string
	Entrypoint, Cmd, Env []string
}

// buildImage applies one of the recipes in deploy to the stand-in. With providers, the build context holds a mirror.
func (l lab) buildImage(recipe, controller, env, tfpoolImage string, providers bool) image {
	l.Helper()
	context := l.NewDir("context")
	l.Check(rig.GoBuild(filepath.Join(context, controller), "e2e/controller", false))
	l.Write(context+"/Dockerfile", strings.Replace(standIn, "controller", controller, 1)+env)
	l.Write(context+"/empty/.keep", "")
	l.Write(context+"/recipe/.keep", "")
	l.Write(context+"/tfpool.hcl", carriedOver)
	if providers {
		l.build(context, `mkdir recipe/providers; cp -r "$1/registry.terraform.io" recipe/providers`, programs.Mirror())
	}
	l.Write(context+"/policy.json", `{"default": [{"type": "insecureAcceptAnything"}]}`)
	l.Write(context+"/cli.tfrc", "provider_installation {\n filesystem_mirror { path = \"/terraform/provider-mirror\" }\n}")
	recipe, err := filepath.Abs("../deploy/" + recipe)
	l.Check(err)
	l.build(context, `cp "$2" terraform; mkdir mirror; cp -r "$3/registry.terraform.io" mirror
buildah=("$1" --root "$PWD.root" --runroot "$PWD.run" --storage-driver vfs)
build=("${buildah[@]}" build --isolation chroot --signature-policy policy.json)
# By default a RUN step raises these limits, which root in a container may not do.
build+=(--ulimit nofile=1024:1024 --ulimit nproc=4096:4096)
"${build[@]}" --tag base .
"${build[@]}" --tag whole --file "$4" --build-arg BASE_IMAGE=localhost/base --build-arg "TFPOOL_IMAGE=oci-archive:$5" --output type=local,dest=root recipe
"${buildah[@]}" inspect --type image whole >image.json; chmod 755 root`,
		l.Tool(tools.Buildah), l.Tool(tools.Terraform157), programs.Mirror(), recipe, tfpoolImage)
	var inspected struct{ OCIv1 struct{ Config image } }
	l.Check(json.Unmarshal([]byte(l.Read(context+"/image.json")), &inspected))
	inspected.OCIv1.Config.root = context + "/root"
	return inspected.OCIv1.Config
}

// sharedEntries counts the entries of the image's cache that any uid can read, on any machine.
func (i image) sharedEntries(l lab) (count int) {
	l.Helper()
	contains(l.t, strings.Join(i.Env, " "), "TFPOOL_CACHE_DIR=/opt/tfpool/cache")
	entries, err := filepath.Glob(i.root + "/opt/tfpool/cache/*/*")
	l.Check(err)
	for _, entry := range entries {
		if strings.HasPrefix(filepath.Base(entry), "local-") {
			continue
		}
		count++
		for path, needed := entry, os.FileMode(0o004); path != i.root; path, needed = filepath.Dir(path), 0o005 {
			info, err := os.Stat(path)
			l.Check(err)
			same(l.t, "others' access to "+path, info.Mode()&needed, needed)
			same(l.t, "owner of "+path, safefile.Owner(info), 0)
		}
	}
	return count
}

// run starts the entrypoint as pid 1 and uid 2000, with a read-only root and nothing writable but /tmp.
func (i image) run(l lab, writable string, env, args []string) *rig.Job {
	const script = `root=$0 writable=$1; shift
mount --bind "$root" "$root"; mount -t proc proc "$root/proc"; mount --bind /dev/null "$root/dev/null"; mount --bind "$writable" "$root/tmp"
mount -o remount,ro,bind "$root"; exec env -i "$@"`
	chroot, err := exec.LookPath("chroot")
	l.Check(err)
	return l.Start(exec.Command("unshare", slices.Concat([]string{"--pid", "--mount", "--fork", "--kill-child", "sh", "-ec", script, i.root, writable},
		i.Env, env, []string{chroot, "--userspec=2000:2000", "--groups=", i.root}, i.Entrypoint, args)...))
}

func TestInstallAllShimsEachCLIOnPath(t *testing.T) {
	l := newLab(t)
	bin, first, second := l.NewDir("bin"), l.NewDir("first"), l.NewDir("second")
	onPath := l.with("PATH=" + strings.Join([]string{bin, first, l.Root + "/missing", second}, ":"))
	l.Check(os.Symlink(programs.Tfpool(), first+"/tofu")) // a shim with nothing behind it
	l.Write(first+"/terraform0.11", "not a program")
	onPath.Tfpool("install", "--all", bin).Fail("no terraform or tofu on PATH", "--as")
	onPath.Tfpool("install", "--all", "--as=tofu", bin).Fail("[as all]")

	for _, path := range []string{first + "/terraform", second + "/terraform", second + "/terraform1.5.7", second + "/tofu1.11", second + "/terraform-docs"} {
		l.Check(os.Symlink(l.Tool(tools.Terraform157), path))
	}
	onPath.Tfpool("install", "--all", bin).Succeed()
	entries, err := os.ReadDir(bin)
	l.Check(err)
	same(t, "files", fmt.Sprint(entries), "[L terraform L terraform1.5.7 - tfpool L tofu1.11]")
	contains(t, onPath.Start(exec.Command(bin+"/terraform1.5.7", "version")).Succeed().Stdout, "Terraform v1.5.7")
}

func TestWarmSaysWhatDoesNotCarryOver(t *testing.T) {
	l := newLab(t)
	const stays = ": its replies do not carry over"
	contains(t, l.Tfpool("warm", testProviderFlag(6)).Succeed().Stdout, "tfpool/test 6.0.0"+stays)
	contains(t, l.Tfpool("warm", l.settings(carriedOver), testProviderFlag(5)).Succeed().Stdout, "tfpool/test 5.0.0"+stays)
	same(t, "with a profile", l.Tfpool("warm", l.settings(carriedOver), testProviderFlag(6)).Succeed().Stdout, "warmed tfpool/test 6.0.0\n")

	l.Tfpool("warm", l.Root+"/missing").Fail("no such file")
	contains(t, l.Tfpool("warm", "--if-present", l.Root+"/missing").Succeed().Stdout, "skipped")
	l.Tfpool("warm", "--if-present", l.Root).Fail("has no provider")
}

func TestAnEntrypointPassesOnSignalsAndExitCodes(t *testing.T) {
	l := newLab(t)
	serve := func(args ...string) *rig.Job {
		return l.Tfpool(append([]string{"serve", "--dir", l.Root + "/pool", testProviderFlag(6)}, args...)...)
	}
	contains(t, serve("--", "sh", "-c", `echo "$TF_REATTACH_PROVIDERS"; "$0" status`, programs.Tfpool()).Succeed().Stdout, "registry.opentofu.org/tfpool/test", "is serving")
	same(t, "exit code after a signal", serve("--", "sh", "-c", "kill -KILL $$").Wait().Code, 137)
	same(t, "exit code with no such command", serve("--", "missing").Fail("cannot run the command", "entrypoint").Code, 127)
	serve("sh").Fail("put -- before")

	job := serve("--", "sh", "-c", `trap "echo heard" USR1 HUP; trap "exit 7" TERM; echo listening; while sleep 0.05; do :; done`)
	l.Await("it listens", func() bool { return strings.Contains(job.Output(), "listening") })
	for i, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP} {
		job.Signal(signal)
		l.Await("it hears", func() bool { return strings.Count(job.Output(), "heard") > i })
	}
	l.Tfpool("stop", "--dir", l.Root+"/pool").Succeed()
	same(t, "exit code after stop", job.Wait().Code, 7)
}

// contained runs a command in pid and mount namespaces of its own, under a shell as pid 1.
func contained(cmd *exec.Cmd) *exec.Cmd {
	inside := exec.Command("unshare", append([]string{
		"--map-current-user", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", `"$@"; exit $?`, "sh",
	}, cmd.Args...)...)
	inside.Dir, inside.Env = cmd.Dir, cmd.Env
	return inside
}

func TestASidecarServesOnlyIfToldThatContextsAreEqual(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ flags, refusal []string }{
		"unasked":          {nil, []string{"A sidecar cannot see", "assume-own-context"}},
		"with its own Pid": {[]string{"--assume-own-context", "--advertised-pid=own"}, []string{"cannot signal the Pid", "advertised-pid"}},
		"asked":            {[]string{"--assume-own-context"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			tfpool := func(args ...string) *rig.Job {
				return l.Start(contained(exec.Command(programs.Tfpool(), append(args, "--dir", l.Root+"/pool")...)))
			}
			sidecar := tfpool(append([]string{"serve", testProviderFlag(6)}, test.flags...)...)
			l.Await("the sidecar is there", func() bool { return !sidecar.Running() || strings.Contains(sidecar.Output(), "ready") })
			variable := strings.NewReplacer("export ", "", "'", "", "\n", "").Replace(tfpool("env").Succeed().Stdout)
			run := func(config string, args ...string) (rig.Workspace, *rig.Job) {
				w := l.reattached(&rig.Daemon{Reattach: variable}, config).With("CALLER=" + l.NewDir("differs"))
				return w, l.Start(contained(w.Command(append(args, "-auto-approve")...)))
			}
			w, slow := run(labelled("slow")+thing("test_thing", "a", `script = "sleep 4s"`), "apply")
			if test.refusal != nil {
				slow.Fail(test.refusal...)
				return
			}
			var pids []int
			for _, label := range []string{"a", "a", "b"} {
				reader, job := run(reporting(`label = "`+label+`"`, ""), "apply", "-refresh-only")
				job.Succeed()
				same(t, "label", reportOf(reader, "report").Label, label)
				pids = append(pids, reportOf(reader, "report").Pid)
			}
			same(t, "which share a backend", []bool{pids[0] == pids[1], pids[1] == pids[2]}, []bool{true, false})
			slow.Succeed()
			contains(t, l.Read(w.Path("terraform.tfstate")), `"label": "slow"`)
			contains(t, tfpool("status").Succeed().Stdout, "0 trimmed", "assume-own-context is set")
			tfpool("stop").Succeed()
			sidecar.Succeed()
		})
	}
}

func TestAnApplyOutlivesAControllerThatCrashes(t *testing.T) {
	l := newLab(t)
	gate := l.newGate()
	// The output is more than a pipe holds.
	w := l.installed(tools.Terraform, slowCreate(gate)+`output "long" { value = [for i in range(1000) : format("%0200d", i)] }`)
	cli := w.CLI
	w.CLI = programs.Tfpool()
	// The second CLI's reader lives on, but is slow.
	piped := l.installed(tools.Terraform, `output "long" { value = [for i in range(1000) : format("%0200d", i)] }`)
	piped.Must("apply", "-auto-approve")
	job := w.Go("serve", "--dir", l.Root+"/pool", testProviderFlag(6), "--", "bash", "-c",
		`"$0" -chdir="$1" output -json | { until test -e made; do sleep 0.1; done; cat >pulled; } &
exec 3< <("$0" apply -auto-approve 2>&1); echo $$ >controller; while read -r <&3; do :; done`, cli, piped.Dir)
	gate.await(1)
	controller, err := strconv.Atoi(strings.TrimSpace(l.Read(w.Path("controller"))))
	l.Check(err)
	l.Check(syscall.Kill(controller, syscall.SIGKILL))
	l.Await("the daemon is stopping", func() bool { return strings.Contains(job.Output(), "msg=stopping") })
	time.Sleep(500 * time.Millisecond) // for tfpool to take what it must not
	gate.open()
	same(t, "exit code", job.Wait().Code, 137)
	same(t, "bytes that reached the slow reader", len(l.Read(w.Path("pulled"))), len(piped.Must("output", "-json").Stdout))
	contains(t, l.Read(w.Path("terraform.tfstate")), `"name": "slow"`)
}
