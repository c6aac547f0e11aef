package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func audit(w rig.Workspace, args ...string) *rig.Job {
	cli := w.CLI
	w.CLI = programs.Tfpool()
	return w.Go(append([]string{"audit", "--", cli}, args...)...)
}

// pasted returns the variable for a settings file that holds the blocks which an audit has printed.
func (l lab) pasted(report string) string {
	blocks := regexp.MustCompile(`(?ms)^provider ".*?^}$`).FindAllString(report, -1)
	if len(blocks) == 0 {
		l.Fatalf("no block in:\n%s", report)
	}
	return strings.Replace(l.settings(strings.Join(blocks, "\n")), "--config", "TFPOOL_CONFIG", 1)
}

func TestWithTheAuditsBlockOpenStackIsSharedAndSeesANewLoginAtOnce(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.OpenStack)
			url, d := l.startMock(&openStackMock{}), l.OnDemand()
			clouds := func(project string) rig.Files {
				return rig.Files{"clouds.yaml": fmt.Sprintf(`clouds: {c: {auth: {auth_url: "%s/v3", user_id: dummy, password: planted, project_id: %s}}}`, url, project)}
			}
			w := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": rig.Require(tools.OpenStack) + `
provider "openstack" { cloud = "c" }
data "openstack_compute_keypair_v2" "existing" { name = "existing" }
output "project" { value = data.openstack_compute_keypair_v2.existing.public_key }`})
			w.Must("init")
			w.Put(clouds("planted"))
			before, cached := filesIn(w), l.cacheFiles()
			result := audit(w.Shimmed(d), "plan", "-detailed-exitcode").Succeed()
			matches(t, result.Stdout, `^    clouds.yaml \(read\)$`, `^    secure.yaml \(absent\)$`, `^  It used the working directory`, `^What watching cannot see`)
			same(t, "it shows contents", strings.Contains(result.Text(), "planted"), false)
			same(t, "files, and a daemon", []string{fmt.Sprint(filesIn(w)), fmt.Sprint(d.Answers())}, []string{fmt.Sprint(before), "false"})
			same(t, "entries in the cache", l.cacheFiles(), cached)

			w = w.Shimmed(d).With(l.pasted(result.Stdout))
			other := copyOfWorkspace(w)
			same(t, "projects", []string{plannedOutput(w, "project"), plannedOutput(other, "project")}, []string{"planted", "planted"})
			same(t, "sessions on a warm backend", d.Settle().Sessions.Hits, 1)
			w.Put(clouds("changed"))
			same(t, "project after a change", plannedOutput(w, "project"), "changed")
			w.Put(rig.Files{"clouds.yaml": strings.Replace(clouds("")["clouds.yaml"], ", project_id: ", "", 1),
				"secure.yaml": "clouds: {c: {auth: {project_id: secure}}}"})
			same(t, "project from the file that was absent", plannedOutput(w, "project"), "secure")
			contains(t, audit(w, "plan").Succeed().Stdout, "It is shared already, and its key holds all that it read.")
		})
	}
}

// openStackWith returns a workspace whose plan reads from a mock, and the text of a clouds.yaml for it.
func (l lab) openStackWith(config string) (rig.Workspace, string) {
	w := l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{"main.tf": rig.Require(tools.OpenStack) + `
provider "openstack" { cloud = "c" }
data "openstack_compute_keypair_v2" "existing" { name = "existing" }
` + config})
	w.Must("init")
	return w, fmt.Sprintf("clouds:\n  c:\n    auth: {auth_url: %q, user_id: dummy, password: dummy, project_id: p}\n", l.startMock(&openStackMock{})+"/v3")
}

func TestTheAuditsBlockSharesOnlySessionsThatLogInAsThePlanDid(t *testing.T) {
	l := newLab(t, tools.OpenStack)
	w, clouds := l.openStackWith(`resource "openstack_objectstorage_object_v1" "backup" {
  container_name = "c"
  name           = "n"
  source         = "clouds.yaml"
}`)
	w.Put(rig.Files{"clouds.yaml": clouds + "# The password could be in secure.yaml."})
	matches(t, audit(w, "plan").Succeed().Stdout, `^    clouds.yaml \(read\)$`, `^    secure.yaml \(absent\)$`, `required-files = \[\n    "clouds.yaml",\n  ]`)

	named, d := w.With("OS_CLIENT_CONFIG_FILE="+w.Path("clouds.yaml")), l.OnDemand()
	block := l.pasted(audit(named, "plan").Succeed().Stdout)
	named.Shimmed(d).With(block).Must("plan")
	w.Shimmed(d).With(block).Must("plan")
	matches(t, d.Command("status").Succeed().Stdout, `[12] shared: `, `1 private: one of the profile's required-files is missing`)
}

func TestTheAuditShowsNoKeyThatTheProviderTriedAsAFileName(t *testing.T) {
	l := newLab(t, tools.OpenStack)
	w, clouds := l.openStackWith("")
	certificate, key := l.clientCertificate("dummy")
	for _, login := range []string{fmt.Sprintf("    cert: %q\n    key: %q\n", certificate, key), "    cacert: planted\n"} {
		w.Put(rig.Files{"clouds.yaml": clouds + login})
		report := audit(w, "plan").Succeed().Stdout
		contains(t, report, "whose names are not shown", "It should stay private")
		same(t, "it shows contents", strings.Contains(report, "BEGIN") || strings.Contains(report, "planted"), false)
	}
}

func TestTheAuditFindsACredentialProcess(t *testing.T) {
	l := newLab(t, tools.AWS4)
	l.Write(l.Home+"/helper", "#!/bin/sh\necho '"+`{"Version": 1, "AccessKeyId": "ALICE", "SecretAccessKey": "planted"}`+"'")
	l.Check(os.Chmod(l.Home+"/helper", 0o755))
	l.Write(l.Home+"/.aws/config", "[default]\ncredential_process = "+l.Home+"/helper --secret planted\n")
	w, _ := l.bothWays(tools.Terraform157, l.awsConfig(&stsMock{})+callerIdentity)
	report := audit(w, "plan").Succeed().Stdout
	matches(t, report, `^    `+l.Home+`/helper$`, `^  It should stay private: it ran a program`)
	same(t, "it shows an argument, or a block", []bool{strings.Contains(report, "planted"), strings.Contains(report, `provider "`)}, []bool{false, false})
}

func TestTheAuditNamesWhatKeepsAProviderPrivate(t *testing.T) {
	l := newLab(t)
	dir, address := l.NewDir("outside"), l.FreeAddress()
	w := l.installed(tools.Terraform157, "#")
	for script, want := range map[string][]string{
		"listen " + address:                              {"Ports that it held:\n    " + address, "stay private: it listened on a port"},
		"lock " + dir + "/lock":                          {"Locks that it held:\n    " + dir + "/lock", "stay private: it locked a file"},
		"note " + dir + "/a\x1b[2J x":                    {strconv.Quote(dir + "/a\x1b[2J (written)"), "it wrote a file that no call names", "name cannot be written"},
		"sh setsid sleep 600 & echo $! >" + dir + "/pid": {"/bin/sh\n", "stay private: it ran a program"},
	} {
		w.Put(rig.Files{"main.tf": reporting("", "script = "+strings.ReplaceAll(strconv.Quote(script), `\x`, `\u00`))})
		contains(t, audit(w, "plan").Succeed().Stdout, want...)
	}
	agent, err := strconv.Atoi(strings.TrimSpace(l.Read(dir + "/pid")))
	l.Check(err)
	same(t, "a watched program outlived the audit", rig.Alive(agent), false)

	w.Put(rig.Files{"main.tf": reporting("", `script = "sh true"`)})
	for _, sharing := range []string{l.portable(), "TFPOOL_SHARE=all"} {
		contains(t, audit(w.With(sharing), "plan").Succeed().Stdout, "Your settings share it", "{\n  private = true\n}")
	}
	w.Put(rig.Files{"main.tf": "#"})
	contains(t, audit(w, "plan").Succeed().Stdout, "stay private: this plan did not configure it")
}

func TestTheAuditLeavesOutFilesThatACallOrTheBlockNames(t *testing.T) {
	l := newLab(t)
	outer := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{
		"in/main.tf": rig.RequireTest(6) + reporting(`credentials_file = "creds"`, `file = "data/page"`), "in/creds": "dummy", "in/data/page": "text",
	})
	outer.Must("-chdir=in", "init")
	report := audit(outer, "-chdir=in", "plan").Succeed().Stdout
	contains(t, report, "Files that the key does not hold:\n    resource-types.txt (absent)\n  Programs that it ran: none", "It used the working directory",
		"login-settings = [\n    \"credentials_file\",")
	same(t, "it is called portable, though a call used the directory", strings.Contains(report, "portable = true"), false)

	w := l.installed(tools.Terraform157, reporting("", ""))
	vouched := l.pasted(`provider "tfpool/test" {` + "\nidentity-files = [\"resource-types.txt\"]\n}")
	contains(t, audit(w.With(vouched), "plan").Succeed().Stdout, "could be shared across directories too", "portable = true")
}

func TestTheAuditStopsWhereItCannotTell(t *testing.T) {
	l := newLab(t)
	w := l.installed(tools.Terraform157, reporting("", `script = "no such step"`))
	audit(w, "apply").Fail("it runs only a plan")
	audit(w, "plan", "-out=saved").Fail("leave them out")
	same(t, "a report of a failed plan", audit(w, "plan").Fail("the plan failed", "no such step").Stdout, "")
	audit(l.NewWorkspace(w.CLI, rig.Files{"main.tf": rig.RequireTest(6)}), "plan").Fail("run init")

	// A process can have one listener, so an audit that a watched provider starts is refused.
	said := filepath.Join(l.NewDir("inner"), "said")
	w.Put(rig.Files{"main.tf": reporting("", fmt.Sprintf(`script = "sh ! %s audit -- %s plan 2>%s"`, programs.Tfpool(), w.CLI, said))})
	audit(w, "plan").Succeed()
	contains(t, l.Read(said), "providers cannot be watched here", "already has the one seccomp listener")
}
