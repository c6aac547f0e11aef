package e2e

import (
	"crypto/md5"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestTwentyDirectoriesUseOneBackend(t *testing.T) {
	t.Parallel()
	for _, together := range sample([]int{20, 1}, 0) {
		t.Run(fmt.Sprint(together, " at once"), func(t *testing.T) {
			l := newLab(t, tools.AWS6)
			config := rig.Require(tools.AWS6) + l.StartMoto().Provider("us-west-1", rig.DummyKeys) + rig.VPC
			d := l.Serve(l.Provider(tools.AWS6))
			var workspaces []rig.Workspace
			for i := range 20 {
				w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": config})
				workspaces = append(workspaces, w.Through(d).With(fmt.Sprint("TF_VAR_index=", i)))
			}
			for wave := range slices.Chunk(workspaces, together) {
				atOnce(wave, "plan")
			}

			same(t, "configured backends", len(d.Configured()), 1)
			status := d.Status()
			same(t, "backends that ended", endedBackends(d), map[string]int{})
			same(t, "trimmed schemas", status.Schemas.Trimmed, 20)
			same(t, "replies fetched", status.Replies.Misses, status.Replies.Entries)
		})
	}
}

func TestLocalAndExternalUseEachRunsDirectory(t *testing.T) {
	t.Parallel()
	for _, share := range []string{"reads", "all"} {
		t.Run(share, func(t *testing.T) {
			l := newLab(t, tools.Local, tools.External)
			d := l.Serve(l.Provider(tools.Local), l.Provider(tools.External), "--share="+share)
			var workspaces []rig.Workspace
			for i := range 4 {
				workspaces = append(workspaces, l.NewWorkspace(l.Tool(clis[i%len(clis)]), rig.Files{
					"input": fmt.Sprint("input ", i),
					"main.tf": rig.Require(tools.Local, tools.External) + `
data "local_file" "in" { filename = "input" }
data "external" "in" { program = ["sh", "-c", "printf '{\"text\":\"%s\"}' \"$(cat input)\""] }
resource "local_file" "out" {
  filename = "out/put"
  content  = "${data.local_file.in.content}, ${data.external.in.result.text}"
}`}).Through(d))
			}
			atOnce(workspaces, "apply", "-auto-approve")
			atOnce(workspaces, "plan", "-detailed-exitcode")
			for i, w := range workspaces {
				same(t, "output file", l.Read(w.Path("out/put")), fmt.Sprintf("input %d, input %d", i, i))
			}
		})
	}
}

// Under share = all even an apply starts on a portable backend, so it has to move.
func TestAWSUploadsEachRunsOwnFile(t *testing.T) {
	l := newLab(t, tools.AWS4)
	moto, d := l.StartMoto(), l.Serve(l.Provider(tools.AWS4), "--share=all")
	var workspaces []rig.Workspace
	for i := range 2 {
		workspaces = append(workspaces, l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{
			"payload.txt": fmt.Sprint("payload ", i),
			"main.tf": rig.Require(tools.AWS4) + moto.Provider("us-east-1", rig.DummyKeys) + fmt.Sprintf(`
resource "aws_s3_bucket" "b" { bucket = "bucket-%d" }
resource "aws_s3_object" "o" {
  bucket = aws_s3_bucket.b.id
  key    = "object"
  source = "payload.txt"
}
output "etag" { value = aws_s3_object.o.etag }`, i)}).Through(d))
	}
	atOnce(workspaces, "apply", "-auto-approve")
	for i, w := range workspaces {
		same(t, "what S3 received", w.Output("etag"), fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, "payload ", i))))
	}
}

func TestAPathInAnArgumentMovesTheSession(t *testing.T) {
	l := newLab(t)
	d := l.servePortable("--share=all")
	for i, name := range []string{"./data", "data", "sub/data", "../" + filepath.Base(l.Home) + "/data"} {
		w := l.workspace(d, reporting("", fmt.Sprintf("file = %q", name))+`
resource "test_thing" "a" {
  name  = "a"
  file  = "./written"
  value = "here"
}`)
		w.Put(rig.Files{name: fmt.Sprint("data ", i)})
		process := apply(w)
		same(t, "file read", process.File, fmt.Sprint("data ", i))
		same(t, "directory", process.Dir, w.Dir)
		same(t, "file written", l.Read(w.Path("written")), "here")
	}
}

func TestAPortableBackendStandsAmongCopies(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	w := l.workspace(d, reporting(`credentials_file = "./secrets/creds"`, ""))
	w.Put(rig.Files{"secrets/creds": "alice"})
	process := observe(w)
	same(t, "credentials", process.Credentials, "alice")
	same(t, "inside the daemon's directory", strings.HasPrefix(process.Dir, d.Dir), true)

	w.Put(rig.Files{"secrets/creds": "credential_process = ./helper"})
	same(t, "directory with a helper program", observe(w).Dir, w.Dir)
}

func TestAPinnedBackendHasTheCallersDirectoryAndUmask(t *testing.T) {
	l := newLab(t)
	d := l.Serve(testProviderFlag(6)) // no profile
	w := l.workspace(d, reporting("", ""))
	pids := map[int]bool{}
	for _, umask := range []int{0o027, 0o002, 0o027} {
		cmd := exec.Command("sh", "-c", fmt.Sprintf(`umask %o; exec "$@"`, umask), "sh", w.CLI, "-chdir="+w.Dir, "apply", "-refresh-only", "-auto-approve")
		cmd.Dir, cmd.Env = l.Root, w.Env
		l.Start(cmd).Succeed()
		process := reportOf(w, "report")
		same(t, "umask", process.Umask, umask)
		same(t, "directory", process.Dir, w.Dir)
		pids[process.Pid] = true
	}
	same(t, "processes", len(pids), 2)
}
