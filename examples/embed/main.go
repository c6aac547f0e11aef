// Command embed is a controller with the pool in its own process. It plans each workspace in turn.
//
//	embed hashicorp/aws /path/to/terraform-provider-aws terraform DIR...
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"github.com/tfpool/tfpool/pool"
	"github.com/tfpool/tfpool/proxy"
)

func main() {
	if len(os.Args) < 5 {
		log.Fatal("usage: embed SOURCE PROVIDER CLI DIR...")
	}
	if err := control(proxy.Provider{Source: os.Args[1], Path: os.Args[2]}, os.Args[3], os.Args[4:]); err != nil {
		log.Fatal(err)
	}
}

func control(provider proxy.Provider, cli string, workspaces []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	providers, err := proxy.New(proxy.Config{MaxBackends: 8, IdleTimeout: time.Minute})
	if err != nil {
		return err
	}
	defer providers.Close()
	if err := providers.Add(ctx, provider); err != nil {
		return err
	}

	for _, dir := range workspaces {
		plan := exec.CommandContext(ctx, cli, "plan", "-input=false")
		plan.Dir, plan.Stdout, plan.Stderr = dir, os.Stdout, os.Stderr
		plan.Env = append(os.Environ(), "TF_REATTACH_PROVIDERS="+providers.Reattach())
		plan.Cancel = func() error { return plan.Process.Signal(os.Interrupt) }
		if err := plan.Run(); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	if err := providers.Drain(ctx); err != nil {
		return err
	}

	status := providers.Status()
	for _, backend := range status.Backends {
		if backend.Configured && backend.State == string(pool.Idle) {
			fmt.Println("warm:", backend.Provider)
		}
	}
	fmt.Println("sessions that found a warm backend:", status.Sessions.Hits)
	return nil
}
