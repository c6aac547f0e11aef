// Package own is a run's own proxy: a process that the shim starts beside the CLI, and that
// serves the run's private backends. An apply through it depends on no other process.
package own

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Command is the hidden command that runs the proxy.
const Command = "own-proxy"

// Request tells the proxy what to serve.
type Request struct {
	// Pid is the shim's, and so the CLI's.
	Pid       int
	Prospect  *workspace.Prospect
	Referrals []sharing.Referral
	// AskForRoom is false if the daemon has just failed to answer.
	AskForRoom bool
	Account    Account
	// Links is a directory to remove when the CLI has exited, or "".
	Links string
}

// Response answers a Request.
type Response struct {
	server.Admission
	// Error says why nothing is served, and the run should be plain.
	Error string
	// TimedOut says that there was no room in time, and the run should fail.
	TimedOut string
}

// Serve is the proxy's process. Its standard output is a socket to the shim. It returns when
// the CLI has exited and nothing is left.
func Serve(config *settings.Settings) error {
	// The CLI decides what a signal to its process group means, and needs its providers to act on that.
	// The signals are caught and not ignored, since providers would inherit the ignoring.
	// SIGPIPE comes when a console exporter writes to the socket that the shim has closed.
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE} {
		if !signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	process.Rename()
	var request Request
	if err := json.NewDecoder(os.Stdout).Decode(&request); err != nil {
		return fmt.Errorf("only the shim starts %s: %w", Command, err)
	}
	id, err := caller.Identify(caller.Peer{Pid: request.Pid, UID: os.Geteuid()})
	if err != nil {
		return err
	}

	logCrashes(config)
	var tasks sync.WaitGroup
	run, runEnded := context.WithCancel(context.Background())
	reaping, stopReaping := context.WithCancel(context.Background())
	defer process.KillLeftovers()
	defer tasks.Wait()
	defer stopReaping()
	defer runEnded()
	tasks.Go(func() { process.ReapOrphans(reaping) })
	tasks.Go(func() { id.AwaitExit(run); runEnded() })

	defer func() { _ = os.RemoveAll(request.Links) }()
	reporter := newReporter(config, request)
	defer reporter.close()
	tasks.Go(func() {
		if err := request.Account.Follow(run); err != nil {
			reporter.log.Warn(NoAccountMessage, "reason", err)
		}
	})
	if len(request.Referrals) == 0 {
		defer func() { <-run.Done() }()
		return json.NewEncoder(os.Stdout).Encode(Response{})
	}
	defer holdTeardownLock(request)()
	p, response := start(run, config, request, reporter)
	if err := json.NewEncoder(os.Stdout).Encode(response); p == nil {
		return err
	}
	runtime.GOMAXPROCS(1) // the hashing is done, and for relaying a second core only adds wake-ups
	if len(response.Reattach) > len("{}") || request.Links != "" || request.Account.Journal != "" {
		<-run.Done()
	}
	p.Close()
	return nil
}

// start returns no proxy if it failed.
func start(run context.Context, config *settings.Settings, request Request, reporter *reporter) (*server.Server, Response) {
	room := reporter.askForRoom(run)
	if room.TimedOut != "" {
		return nil, Response{TimedOut: room.TimedOut}
	}
	options := config.Proxy
	if reporter.takesTurns {
		options.MaxBackends = room.Backends
	}
	options.Logger, options.TracerProvider, options.MeterProvider = reporter.instruments(room)
	p, err := server.NewOwn(options, server.Own{
		Advice: ledger.Settings{File: config.File()}, Changed: reporter.notify, Timings: room.Metrics, AskForRoom: func() { reporter.askForMore(run) },
	})
	if err != nil {
		return nil, Response{Error: err.Error()}
	}
	admission, err := p.AdmitReferred(run, request.Pid, request.Prospect, request.Referrals)
	if err != nil {
		p.Close()
		return nil, Response{Error: err.Error()}
	}
	reporter.begin(p, admission.Fallbacks)
	return p, Response{Admission: admission}
}

// logCrashes sends a panic's trace to the log, since the proxy has no standard error.
func logCrashes(config *settings.Settings) {
	dir, err := rundir.Make(config.Proxy.Dir)
	if err != nil {
		return
	}
	if log, err := rundir.LogIn(dir).Open(); err == nil {
		_, _ = debug.SetCrashOutput(log, debug.CrashOptions{}), log.Close()
	}
}
