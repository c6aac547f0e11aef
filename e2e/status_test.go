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
		fmt.Sprintf(`^%d +plan +tfpool/test +\d+s +max-backends$`, waiter.Pid()),
		`^Sessions: +0 on a warm backend, 1 on a new one as expected, 0 missed`, `tfpool itself holds [1-9][0-9.]* MiB$`, `whole: "providers schema" may need every type`)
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
