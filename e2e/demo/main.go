// Command demo plans a few workspaces with the plain CLI and through tfpool. It
// needs no cloud account, and nothing leaves the machine.
package main

import (
	"fmt"
	"os/exec"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

var regions = []string{"us-west-1", "eu-west-1", "us-west-1", "eu-west-1"}

func main() { rig.Main(demo) }

func demo(t rig.T, programs rig.Programs) {
	cli := findCLI(t)
	lab, serveFlag, configFor := chooseProvider(t, programs)
	var workspaces []rig.Workspace
	for _, region := range regions {
		workspaces = append(workspaces, lab.NewWorkspace(cli, rig.Files{"main.tf": configFor(region)}))
	}
	fmt.Printf("Planning %d workspaces in two regions with %s\n\n", len(workspaces), cli)
	for _, workspace := range workspaces {
		workspace.Must("init")
	}

	plainTime, plainPlans := planAll("plain CLI", workspaces)
	daemon := lab.Serve(serveFlag)
	for i := range workspaces {
		workspaces[i] = workspaces[i].Through(daemon)
	}
	planAll("tfpool, cold", workspaces)
	warmTime, warmPlans := planAll("tfpool, warm", workspaces)
	if plainPlans != warmPlans {
		t.Fatalf("the plans differ:\n%s\n%s", plainPlans, warmPlans)
	}
	fmt.Printf("\nThe same plans, %.1f times as fast.\n\n", plainTime.Seconds()/warmTime.Seconds())
	daemon.Settle()
	fmt.Print("$ tfpool status\n", daemon.Command("status").Succeed().Stdout)
}

func findCLI(t rig.T) string {
	for _, name := range []string{"terraform", "tofu"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	path, err := tools.Terraform.Path()
	if err != nil {
		t.Fatalf("the demo needs a CLI: install terraform, tofu or micromamba")
	}
	return path
}

// chooseProvider prefers the AWS provider, whose size is what tfpool saves.
func chooseProvider(t rig.T, programs rig.Programs) (lab *rig.Lab, serveFlag string, configFor func(region string) string) {
	if _, err := tools.AWS6.Path(); err != nil {
		fmt.Printf("Using a tiny built-in provider, so the gain is small. %v.\n", err)
		return rig.NewLab(t, programs), "--provider=" + rig.TestSource + "=" + programs.TestProvider(6), func(region string) string {
			return rig.RequireTest(6) + fmt.Sprintf("provider \"test\" { label = %q }\nresource \"test_thing\" \"main\" { name = \"demo\" }\n", region)
		}
	}
	lab = rig.NewLab(t, programs, tools.AWS6)
	// A plan that only creates calls no API, so the endpoint is a closed port.
	const nowhere = rig.Moto("http://127.0.0.1:9")
	return lab, lab.Provider(tools.AWS6), func(region string) string {
		return rig.Require(tools.AWS6) + rig.VPC +
			nowhere.Provider(region, rig.DummyKeys, "skip_credentials_validation = true", "skip_requesting_account_id = true")
	}
}

func planAll(title string, workspaces []rig.Workspace) (total time.Duration, plans string) {
	fmt.Printf("%-14s", title)
	for _, workspace := range workspaces {
		result := workspace.Must("plan")
		total, plans = total+result.Elapsed, plans+result.Stdout
		fmt.Printf("%7.2f s", result.Elapsed.Seconds())
	}
	fmt.Printf("   total %6.2f s\n", total.Seconds())
	return total, plans
}
