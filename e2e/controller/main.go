// Command controller stands in for a Crossplane provider. It reconciles the
// workspaces that its arguments name, and applies the last one, which is slow.
//
// On SIGTERM it interrupts that apply and waits or, with ABANDON set, just exits.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// exitCode is one that nothing else gives.
const exitCode = 42

func main() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	_, hasHome := os.LookupEnv("HOME")
	fmt.Printf("uid=%d parent=%d home=%t writable=%t native=%q\n", os.Getuid(), os.Getppid(), hasHome,
		!errors.Is(os.Mkdir("/opt/new", 0o755), syscall.EROFS), os.Getenv("TERRAFORM_NATIVE_PROVIDER_PATH"))

	workspaces := os.Args[1:]
	var reconciles errgroup.Group
	reconciles.SetLimit(4)
	for _, dir := range workspaces[:len(workspaces)-1] {
		reconciles.Go(func() error {
			return run(dir, []string{"init"}, []string{"apply", "-auto-approve"},
				[]string{"apply", "-refresh-only", "-auto-approve"}, []string{"plan", "-refresh=false", "-detailed-exitcode"})
		})
	}
	slow := workspaces[len(workspaces)-1]
	reconciles.Go(func() error { return run(slow, []string{"init"}) })
	check(reconciles.Wait())
	check(command("/", "tfpool", "status").Run())

	apply := command(slow, "terraform", "apply", "-auto-approve")
	apply.Stdout, apply.Stderr = io.Discard, io.Discard // through pipes, as real ones read it
	check(apply.Start())
	<-terminated
	if os.Getenv("ABANDON") == "" {
		check(apply.Process.Signal(syscall.SIGTERM))
		_ = apply.Wait()
	}
	fmt.Println("the controller exits")
	os.Exit(exitCode)
}

func run(dir string, commands ...[]string) error {
	for _, args := range commands {
		cmd := command(dir, "terraform", args...)
		cmd.Stdout = nil
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s %q: %w", dir, args, err)
		}
	}
	return nil
}

func command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	return cmd
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
