package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// scriptTimeout ends a script that a failed test has left waiting.
const scriptTimeout = 3 * time.Minute

// lingerTimeout is for a party that may rightly be held back until this call ends.
const lingerTimeout = 3 * time.Second

var leaked sync.Map

// perform runs a script, a step to a line:
//
//	meet N DIR     add a file to DIR, and wait until it holds N
//	linger N DIR   the same, but go on without the others after a while
//	sleep DURATION
//	deaf           ignore cancellation from here on, as old SDKs do
//	sh COMMAND
//	flood          write a megabyte to each output
//	leak           keep a megabyte for ever
//	note FILE TEXT append a line to FILE
//	sign FILE TEXT the same, with the pid before the text
//	finally FILE TEXT  the same as note, when the script ends in any way
//	census FILE    append the number of this provider's live processes
//	listen ADDRESS hold a port until the process ends
//	lock FILE      the same for a file lock
//	queue FILE     the same, but wait for the lock
//	dial ADDRESS   fail unless something listens there
//	locked FILE    fail unless something holds its lock
//	session DIR    take one of a device's two sessions, until Serve returns
//	child          start a program, and leave it running
//	log TEXT       write to the provider's log
//	panic TEXT
func perform(ctx context.Context, script types.String, diagnostics *diag.Diagnostics) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	for line := range strings.Lines(script.ValueString()) {
		verb, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
		if verb == "deaf" {
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), scriptTimeout)
			defer cancel()
		} else if verb == "finally" {
			defer func() { _ = step(ctx, "note", argument) }()
		} else if err := step(ctx, verb, argument); err != nil {
			diagnostics.AddError("Step "+verb+" failed", err.Error())
			return
		}
	}
}

func step(ctx context.Context, verb, argument string) error {
	switch verb {
	case "meet":
		return meet(ctx, argument)
	case "linger":
		return linger(ctx, argument)
	case "sleep":
		duration, err := time.ParseDuration(argument)
		if err != nil {
			return err
		}
		return sleep(ctx, duration)
	case "sh":
		return exec.CommandContext(ctx, "/bin/sh", "-c", argument).Run()
	case "flood":
		noise := strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024)
		_, _ = os.Stderr.WriteString(noise)
		_, err := os.Stdout.WriteString(noise)
		return err
	case "leak":
		leaked.Store(new(bytes.Repeat([]byte{1}, 1<<20)), true)
		return nil
	case "note":
		name, text, _ := strings.Cut(argument, " ")
		return appendTo(name, text+"\n")
	case "sign":
		name, text, _ := strings.Cut(argument, " ")
		return appendTo(name, fmt.Sprintln(os.Getpid(), text))
	case "census":
		return census(argument)
	case "listen":
		return listen(argument)
	case "lock":
		return lock(argument, syscall.LOCK_NB)
	case "queue":
		return lock(argument, 0)
	case "dial":
		return dial(argument)
	case "locked":
		return checkLocked(argument)
	case "session":
		return openSession(argument)
	case "child":
		return startChild()
	case "log":
		tflog.Info(ctx, "provider says "+argument)
		return nil
	case "panic":
		panic(argument)
	}
	return fmt.Errorf("no such step: %q", verb)
}

func meet(ctx context.Context, argument string) error {
	count, dir, _ := strings.Cut(argument, " ")
	parties, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	arrival, err := os.CreateTemp(dir, strconv.Itoa(os.Getpid())+"-")
	if err != nil {
		return err
	}
	_ = arrival.Close()
	for {
		if arrived, err := os.ReadDir(dir); err != nil || len(arrived) >= parties {
			return err
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func linger(ctx context.Context, argument string) error {
	ctx, cancel := context.WithTimeout(ctx, lingerTimeout)
	defer cancel()
	if err := meet(ctx, argument); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func contentsOf(name types.String, diagnostics *diag.Diagnostics) string {
	if name.ValueString() == "" {
		return ""
	}
	contents, err := os.ReadFile(name.ValueString())
	if err != nil {
		diagnostics.AddError("Cannot read a file", err.Error())
	}
	return string(contents)
}
