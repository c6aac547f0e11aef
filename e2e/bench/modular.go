package main

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// The workloads with hundreds of AWS resources, where the fixed cost that tfpool removes is the smaller part.

//go:embed service.tf
var service string

// stack is 50 resources, in two modules.
const stack = `
module "network%[1]d" { source = "./modules/network" }
module "service%[1]d" {
  source = "./modules/service"
  name   = "service%[1]d"
  vpc    = module.network%[1]d.vpc
}
`

// modular returns a workspace of some multiple of 50 resources.
func modular(moto rig.Moto, resources int) rig.Files {
	root := []byte(rig.Require(tools.AWS6) + moto.Provider(region))
	for i := range resources / 50 {
		root = fmt.Appendf(root, stack, i)
	}
	return rig.Files{
		"main.tf":                 string(root),
		"modules/network/main.tf": network + `output "vpc" { value = aws_vpc.main.id }`,
		"modules/service/main.tf": service,
	}
}

// modularJob plans existing resources in a new checkout.
func modularJob(b *bench) {
	files := modular(b.startMoto(), 200)
	state := b.Read(b.awsWorkspace(tools.Terraform, files, fixedKeys()...).Path(stateFile))
	planning := func(via route) func(int) turn {
		return func(int) turn {
			w := b.checkout(tools.Terraform, files).With(fixedKeys()...).With(b.pluginCache())
			w.Put(rig.Files{stateFile: state})
			routed := via(w)
			var shown string
			return turn{
				work: func() {
					routed.Must("init", "-input=false")
					routed.Must("plan", "-input=false", "-out="+planFile)
					shown = routed.Must("show", "-json", planFile).Stdout
				},
				outcome: func() outcome { return outcome{"the plan": b.Canonical(shown), "what init left": b.installed(w)} },
			}
		}
	}
	p := b.serveAWS()
	b.warmUp(p, func() { planning(p.shim)(untimed).work() })
	b.wholeJob(b.race("init and plan of 200 AWS resources in modules",
		way{name: plain, single: true, prepare: planning(unchanged)},
		way{name: pooled, slow: true, resident: p.daemon.Pid(), prepare: planning(p.shim)})[pooled], 3)
}

// relaying measures tfpool's own CPU time beside the CLI's, in an apply and in plans of 600 resources.
func relaying(b *bench) {
	const mostOfCLIs = 0.12
	w := b.checkout(tools.Terraform, modular(b.startMoto(), 600)).With(fixedKeys()...)
	p := b.serveAWS()
	w = p.shim(w)
	w.Must("init")
	w.Must("validate") // its reply for the provider block is remembered from now on
	b.newMeter(p.daemon.Pid()).settle()
	shareOf := func(args ...string) float64 {
		cmd, before := w.Command(args...), b.ownCPU(p.daemon.Pid())
		b.Start(cmd).Succeed()
		own := b.ownProxyCPU()
		b.newMeter(p.daemon.Pid()).settle()
		own += b.ownCPU(p.daemon.Pid()) - before
		cli := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		progress(fmt.Sprintf("%s: tfpool %s, the CLI %s\n", args[0], seconds(own.Seconds()), seconds(cli.Seconds())))
		return own.Seconds() / cli.Seconds()
	}
	b.atMost("An apply of 600 AWS resources: the own proxy's share of the CLI's CPU", shareOf("apply", "-auto-approve"), mostOfCLIs)
	var shares []float64
	for range *rounds {
		shares = append(shares, shareOf("plan"))
	}
	slices.Sort(shares)
	b.atMost("A plan of 600 AWS resources: the daemon's share of the CLI's CPU", shares[len(shares)/2], mostOfCLIs)
}

// ownProxyCPU waits until the last run's own proxy has exited, and returns its CPU time without its providers'.
// This process has adopted it, so its figures stay until it is reaped.
func (b *bench) ownProxyCPU() (spent time.Duration) {
	b.Await("the own proxy has exited", func() bool {
		spent = 0
		for _, pid := range children() {
			proc, _ := procfs.NewProc(pid)
			if stat, err := proc.Stat(); err == nil && !slices.Contains(b.residents, pid) {
				if stat.State != "Z" {
					return false
				}
				spent += time.Duration(stat.UTime+stat.STime) * tick
			}
		}
		return true
	})
	return spent
}
