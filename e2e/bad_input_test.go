package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestServeNamesTheCauseAndTheCure(t *testing.T) {
	l := newLab(t)
	files := l.NewDir("files")
	program := func(name, text string, mode os.FileMode) string {
		l.Check(os.WriteFile(filepath.Join(files, name), []byte(text), mode))
		return "--provider=hashicorp/aws=" + filepath.Join(files, name)
	}
	l.Check(syscall.Mkfifo(files+"/fifo", 0o755))
	l.Check(os.Chmod(files, 0o755))
	for _, test := range []struct{ flags, says []string }{
		{[]string{"--provider=hashicorp/aws=" + files + "/missing"}, []string{"does not exist", "terraform-provider-*"}},
		{[]string{"--provider=hashicorp/aws=" + files}, []string{"not a regular file"}},
		{[]string{"--provider=hashicorp/aws=" + files + "/fifo"}, []string{"not a regular file"}},
		{[]string{program("plain", "#!/bin/sh", 0o644)}, []string{"not executable", "chmod +x"}},
		{[]string{program("text", "no program", 0o755)}, []string{"exec format error", "built for this machine"}},
		{[]string{program("exits", "#!/bin/sh\nexit 7", 0o755)}, []string{"did not answer as a provider", "exit status 7"}},
		{[]string{program("chatty", "#!/bin/sh\necho planted; sleep 300", 0o755)}, []string{"did not answer as a provider"}},
		{[]string{program("old", "#!/bin/sh\necho '1|4|unix|/x|grpc|'; sleep 300", 0o755)}, []string{"protocol 5 or 6"}},
		{[]string{"--provider=hashicorp/aws"}, []string{"SOURCE=PATH"}},
		{[]string{"--provider=a/b/c/d=/x"}, []string{`source address "a/b/c/d"`, "such as hashicorp/aws"}},
		{[]string{"--provider=aws=/x", "--provider=registry.opentofu.org/hashicorp/aws=/y"}, []string{"named twice"}},
		{[]string{"--share=some"}, []string{"--share", "reads, all or none"}},
		{[]string{"--max-backends=0"}, []string{"--max-backends", "at least 1"}},
		{[]string{"--idle-timeout=15"}, []string{"--idle-timeout", "such as 90s"}},
		{[]string{l.settings("\nmax-backend = 3")}, []string{"tfpool.hcl:2", "not a setting", "max-backends"}},
		{[]string{"--dir=/tmp/" + strings.Repeat("x", 100)}, []string{"too long for a socket", "--dir"}},
		{[]string{"--dir=" + files + "/text"}, []string{"not a directory", "--dir"}},
		{[]string{"--dir=" + files}, []string{"used for other things", "chmod 700"}},
	} {
		dir := l.NewDir("d")
		result := l.Tfpool(append([]string{"serve", "--dir=" + dir}, test.flags...)...).Fail(test.says...)
		left, _ := os.ReadDir(dir)
		same(t, "files left", len(left), 0)
		same(t, "the program's output is quoted", strings.Contains(result.Text(), "planted"), false)
	}
}

func TestCommandsSayWhenThereIsNoDaemon(t *testing.T) {
	l := newLab(t)
	for _, command := range []string{"env", "status", "stop"} {
		result := l.Tfpool(command, "--dir", l.Home).Fail("no tfpool is serving", "the next plan through the shim starts one")
		same(t, command+": exit code", result.Code, 1)
		same(t, command+": it has something to show", result.Stdout != "", command == "status")
	}
}

func TestATempDirThatIsTooLongForAProviderIsNamed(t *testing.T) {
	l := newLab(t)
	long := filepath.Join(l.Temp, strings.Repeat("x", 150))
	l.Check(os.Mkdir(long, 0o755))
	plain := l.installed(tools.Terraform, thing("test_thing", "a", "")).With("TMPDIR=" + long)
	plain.Go("apply", "-auto-approve").Fail()
	plain.Shimmed(l.OnDemand()).Go("apply", "-auto-approve").Fail("TMPDIR has", "set a shorter one")
}

func TestEnvFollowsServeAtOnceAndQuotesItsOutput(t *testing.T) {
	l := newLab(t)
	w := l.reattached(&rig.Daemon{Reattach: "TFPOOL_DIR=" + l.Root + `/it's $(a) "dir"`}, reporting(`label = "x"`, ""))
	cmd := exec.Command("sh", "-ec", `"$0" serve "$1" & eval "$("$0" env)"; "$2" apply -auto-approve; "$0" stop; wait $!`,
		programs.Tfpool(), testProviderFlag(6), w.CLI)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	l.Start(cmd).Succeed()
	same(t, "label", reportOf(w, "report").Label, "x")
}

func TestASecondDaemonLeavesTheFirstAlone(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.reattached(d, reporting("", ""))
	before := observe(w).Pid
	d.Command("serve", testProviderFlag(6)).Fail("another tfpool is serving", "tfpool stop")
	same(t, "backend", observe(w).Pid, before)
}

func TestAShellFromBeforeARestartIsRefused(t *testing.T) {
	l := newLab(t)
	old := l.servePortable()
	old.Stop()
	l.ServeIn(old.Dir, testProviderFlag(6))
	l.reattached(old, thing("test_thing", "a", "")).Go("apply", "-auto-approve").Fail("from an earlier tfpool", `eval "$(tfpool env)"`)
}

func TestAWrongProtocolIsRefused(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.reattached(d, reporting("", "")).With(strings.ReplaceAll(d.Reattach, `"ProtocolVersion":6`, `"ProtocolVersion":5`))
	w.Go("plan").Fail("names the wrong protocol", "on protocol 6")
}

func TestAProviderThatIsRemovedOrReplacedIsNoticed(t *testing.T) {
	l := newLab(t)
	path := filepath.Join(l.Home, "provider")
	install := func(protocol int, note string) {
		l.Check(os.WriteFile(path+".new", fmt.Appendf(nil, "#!/bin/sh\nNOTE=%s exec %s", note, programs.TestProvider(protocol)), 0o755))
		l.Check(os.Rename(path+".new", path))
	}
	install(6, "first")
	w := l.reattached(l.Serve("--provider=tfpool/test="+path), reporting("", ""))
	first := observe(w).Pid
	install(6, "first")
	same(t, "backend after an equal file", observe(w).Pid, first)
	install(6, "second")
	contains(t, fmt.Sprint(observe(w).Env), "NOTE=second")
	install(5, "third")
	w.Go("plan").Fail("was replaced", "restart tfpool")
	l.Check(os.Remove(path))
	w.Go("plan").Fail("cannot start provider", "no such file")
}

func TestACallerInAnotherNamespaceIsRefused(t *testing.T) {
	l := newLab(t)
	w := l.reattached(l.servePortable(), reporting("", ""))
	for name, flag := range map[string]uintptr{"mount": syscall.CLONE_NEWNS, "network": syscall.CLONE_NEWNET, "pid": syscall.CLONE_NEWPID} {
		cmd := w.Command("plan")
		cmd.SysProcAttr = rig.NewNamespaces(flag)
		l.Start(cmd).Fail("cannot serve this caller", "its "+name+" namespace is not tfpool's", "same container")
	}
}
