// Command embed is a controller with the pool in its own process. It initialises and plans each workspace in turn.
//
//	embed terraform DIR...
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
	if len(os.Args) < 3 {
		log.Fatal("usage: embed CLI DIR...")
	}
	if err := control(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func control(cli string, workspaces []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	providers, err := proxy.New(proxy.Config{MaxBackends: 8, IdleTimeout: time.Minute})
	if err != nil {
		return err
	}
	defer providers.Close()

	for _, dir := range workspaces {
		for _, command := range []string{"init", "plan"} {
			cmd := exec.CommandContext(ctx, cli, command, "-input=false")
			cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
			cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
			if err := run(ctx, providers, cmd); err != nil {
				return fmt.Errorf("%s: %w", dir, err)
			}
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

// run serves the providers that the command's workspace has installed, for as long as the command runs.
func run(ctx context.Context, providers *proxy.Proxy, cmd *exec.Cmd) error {
	variable, release, err := providers.AdmitCommand(ctx, cmd)
	if err != nil {
		log.Printf("running the plain CLI: %v", err)
		return cmd.Run()
	}
	defer release()
	cmd.Env = append(cmd.Environ(), variable)
	return cmd.Run()
}
