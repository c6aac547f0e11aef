package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestEveryMissHasAReasonAndACure(t *testing.T) {
	l := newLab(t)
	d := l.servePortable()
	config := reporting(`credentials_file = "aws-creds.ini"`, "")
	w := l.workspace(d, config)
	missed := func(w rig.Workspace, detail, cure string, args ...string) {
		t.Helper()
		w.Must(append(args, "-lock=false")...)
		reasons := d.Settle().Sessions.Reasons
		same(t, "the last miss", reasons[len(reasons)-1].Detail, detail)
		contains(t, reasons[len(reasons)-1].Cure, cure)
	}
	w.CLI = l.Tool(tools.Terraform157) // later ones have a second key for the apply walk
	w.Put(rig.Files{"aws-creds.ini": "one"})
	missed(w, "no backend of the provider is warm", "none", "plan")
	missed(w.With("BUILD_ID=7"), "environment: BUILD_ID", "ignored-variables", "plan")
	missed(w.With("HTTPS_PROXY=http://127.0.0.1:1"), "environment: HTTPS_PROXY", "none", "plan")
	w.Put(rig.Files{"aws-creds.ini": "two"})
	missed(w, "file: aws-creds.ini", "none", "plan")
	missed(w, "a private backend: the command may write", "none", "apply", "-auto-approve")
	w.Put(rig.Files{"main.tf": reporting("credentials_file = \"aws-creds.ini\"\nlabel = 1", "")})
	missed(w, "provider block: label", "none", "plan")
	missed(w.With("FORGED\nROW\x1b=1"), "environment: FORGED\nROW\x1b", "", "plan")
	for _, shown := range []string{d.Command("status").Succeed().Stdout, d.Output()} {
		contains(t, shown, "environment: BUILD_ID", "ignored-variables", `FORGED\nROW\x1b`)
	}
	d.Command("recycle").Succeed()
	missed(w, "its backend has ended: recycled", "none", "plan")

	d = l.Serve(testProviderFlag(6), l.settings(`provider "tfpool/test" { ignored-variables = ["BUILD_*"] }`))
	w = l.workspace(d, reporting("", ""))
	first := observe(w.With("BUILD_ID=7"))
	same(t, "backend with the cure", observe(w.With("BUILD_ID=8")).Pid, first.Pid)
	same(t, "an ignored value reached it", strings.Contains(fmt.Sprint(first.Env), "BUILD_ID"), false)
	missed(l.workspace(d, reporting("", "")), "directory", "portable = true", "plan")
}

func TestStatusShowsWhoWaitsAndWhyASchemaWasWhole(t *testing.T) {
	l := newLab(t)
	d, gate := l.servePortable("--max-backends=1"), l.newGate()
	l.workspace(d, `resource "test_thin" "a" {}`).Go("validate").Fail("Did you mean")
	l.workspace(d, reporting("", "")).Must("providers", "schema", "-json")
	holder := l.workspace(d, reporting("", gate.script())).Go("plan")
	backend := gate.await(1)[0]
	waiter := l.workspace(d, reporting(`label = "other"`, "")).Go("plan")
	l.Await("a call waits", func() bool { return len(d.Status().Waiting) > 0 })
	matches(t, d.Command("status").Succeed().Stdout,
		fmt.Sprintf(`^%d +tfpool/test +[0-9a-f]{8} +portable +leased +\d+s +1 +[0-9.]+ MiB$`, backend),
		fmt.Sprintf(`^%d +plan +tfpool/test +\d+s +room$`, waiter.Pid()),
		`^Sessions: +0% warm`, `full schema sent: "providers schema" may need every type`)
	contains(t, d.Output(), "may need every type")

	watch := d.Command("status", "--watch", "--json")
	l.Await("the status is printed again", func() bool { return strings.Count(watch.Output(), "\n") > 1 })
	line, _, _ := strings.Cut(watch.Output(), "\n")
	same(t, "a line is JSON", json.Valid([]byte(line)), true)
	gate.open()
	holder.Succeed()
	waiter.Succeed()
}

func TestARunGetsItsOwnProviderLogAndNoOther(t *testing.T) {
	l := newLab(t)
	d, gate := l.Serve(testProviderFlag(6), l.settings(portableTest)), l.newGate()
	jobs := map[string]*rig.Job{}
	for name, script := range map[string]string{
		"pipe":     `TF_LOG=info "$0" plan`,
		"twin":     `TF_LOG=info "$0" plan`,
		"json":     `TF_LOG=json "$0" plan`,
		"path":     `TF_LOG_PROVIDER=info TF_LOG_PATH=log "$0" plan 2>/dev/null; cat log`,
		"file":     `TF_LOG=info "$0" plan 2>log; cat log`,
		"shimfile": `TF_LOG=info "$0" plan 2>log; grep -v 'unexpected data' log`,
		"filtered": `TF_LOG=info TF_LOG_PROVIDER=error "$0" plan`,
		"unasked":  `"$0" plan`,
	} {
		config := reporting("", fmt.Sprintf(`script = "log %s\n%s"`, name, gate.step()))
		w := l.workspace(d, config)
		if name == "shimfile" {
			w = l.installed(tools.Terraform, config).Shimmed(d)
		}
		jobs[name] = shell(w, script)
	}
	gate.await(len(jobs))
	gate.open()
	for name, job := range jobs {
		output, want := job.Succeed().Text(), 1
		if name == "filtered" || name == "unasked" {
			want = 0
		}
		same(t, name+": its own lines, and all", []int{strings.Count(output, "provider says "+name), strings.Count(output, "provider says")}, []int{want, want})
	}
	contains(t, jobs["pipe"].Output(), "[INFO]  provider.terraform-provider-test_v6.0.0: provider says pipe")
	contains(t, jobs["json"].Output(), `"@message":"provider says json"`)

	w := l.workspace(d, reporting("", ""))
	contains(t, fmt.Sprint(observe(w).Env), "TF_LOG_SDK_PROTO=off", "TF_LOG_PROVIDER_TEST=off")
	for range 2 {
		contains(t, w.With("TF_LOG_PROVIDER=trace").Must("validate").Stderr, "tf_rpc=ValidateDataResourceConfig")
	}
}

func TestVersionAndCompletionNeedNoSoundSettings(t *testing.T) {
	l := newLab(t).with("TFPOOL_SHARE=broken")
	matches(t, l.Tfpool("version").Succeed().Stdout, `^tfpool version \S+$`)
	l.Start(exec.Command("bash", "-ec", `source <("$0" completion bash); complete -p tfpool`, programs.Tfpool())).Succeed()
	contains(t, l.Tfpool("__complete", "serve", "--share", "").Succeed().Stdout, "reads\nall\nnone")
}

func TestTheReasonForSharingShowsInStatusTheLogAndTheSpan(t *testing.T) {
	l := newLab(t, tools.External)
	collector := l.StartCollector()
	d := l.with(collector.Endpoint).Serve(l.settings(`provider "tfpool/test" {}`))
	w := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{
		"main.tf": rig.RequireTest(6) + reporting("", ""), "m/main.tf": rig.Require(tools.External), "m.tf": `module "m" { source = "./m" }`,
	}).Shimmed(d)
	w.Must("init")
	w.Must("plan")
	w.Must("apply", "-auto-approve")
	status := d.Command("status").Succeed().Stdout
	d.Stop()
	spans, _ := collector.Received()
	for _, shown := range []string{status, d.Output(), lineages(spans)} {
		matches(t, shown, `shared.*the command only reads`, `private.*the command may write`)
	}
	for _, shown := range []string{status, d.Output()} {
		matches(t, shown, `hashicorp/external.*left to the CLI.*unpooled`)
	}
}
