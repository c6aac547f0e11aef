// Package proxy serves Terraform providers at reattach addresses, and sends each
// session to a pooled process that is configured exactly as its caller asked.
//
// An embedder needs New, AdmitCommand, and Drain, Interrupt and Close to stop.
package proxy

import (
	"context"
	"os/exec"

	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/server"
)

// Proxy is safe for concurrent use.
type Proxy struct{ server *server.Server }

// New takes over the directory and returns a Proxy with no providers.
func New(config Config) (*Proxy, error) { return wrap(server.New(config, ledger.Settings{})) }

func wrap(s *server.Server, err error) (*Proxy, error) {
	if err != nil {
		return nil, err
	}
	return &Proxy{s}, nil
}

// ErrStopping is returned by Admit and AdmitCommand once Drain or Close has begun.
var ErrStopping = server.ErrStopping

// Add starts the program once to learn its protocol, unless that is in the cache, and begins to serve it. Naming a
// provider vouches for it: commands that only read may share its backends.
func (p *Proxy) Add(ctx context.Context, config Provider) error { return p.server.Add(ctx, config) }

// Reattach returns the value of TF_REATTACH_PROVIDERS that sends a CLI to the providers given to Add.
func (p *Proxy) Reattach() string { return p.server.Reattach() }

// Admit serves the providers that a workspace has installed, after the checks
// that the CLI leaves out for a reattached one. On an error, run the CLI plain.
func (p *Proxy) Admit(ctx context.Context, launch Launch) (admission Admission, err error) {
	return p.server.Admit(ctx, launch)
}

// AdmitCommand is Admit for a CLI that this process is about to start. It reads cmd's
// Path, Args, Dir and Env, and changes nothing. Append variable, which has the form
// "NAME=value", to the command's environment, and call release when the command has ended.
//
// Providers that cannot be served are logged, and left to the CLI. So are all of them for
// "init". Commands that launch none, such as "output", are only spared the hashing. On an error, run the command as it is.
func (p *Proxy) AdmitCommand(ctx context.Context, cmd *exec.Cmd) (variable string, release func(), err error) {
	return p.server.AdmitCommand(ctx, cmd)
}

// Status reports what the proxy holds.
func (p *Proxy) Status() Status { return p.server.Status() }

// Account covers this Proxy's own sessions, and not those of its guests.
func (p *Proxy) Account() Account { return p.server.Account() }

// Recycle forgets all replies and hashes, those on disk too, and replaces all backends. It returns when those
// that no run holds are gone. The others end with their runs, and get no new ones.
func (p *Proxy) Recycle() { p.server.Recycle() }

// Mend makes the Proxy's sockets again if something has deleted them. If Dir itself is gone, Mend
// makes that again too, or with mayMakeDir false returns an error. Admit mends the sockets that it hands out.
func (p *Proxy) Mend(mayMakeDir bool) (err error) { return p.server.Mend(mayMakeDir) }

// Drain refuses new runs, and waits until those under way have ended or ctx has.
func (p *Proxy) Drain(ctx context.Context) error { return p.server.Drain(ctx) }

// DrainIfUnused refuses new runs if none depends on the Proxy now, and reports whether
// it did. Close then fails no run: those with a proxy of their own carry on.
func (p *Proxy) DrainIfUnused() bool { return p.server.DrainIfUnused() }

// Interrupt does to the connected runs what SIGTERM does to the plain CLI. Their providers are
// told to stop, their writes return what they have done so far, and no further call is served.
// Each CLI then saves its state and fails. Interrupt returns when the writes have returned, or
// ctx has ended. Call it before Close, if runs are left after Drain.
func (p *Proxy) Interrupt(ctx context.Context) (interrupted []InterruptedRun) {
	return p.server.Interrupt(ctx)
}

// Close fails the runs that are left, and returns when no process, socket or
// goroutine of the Proxy remains. Call Drain first to spare them.
func (p *Proxy) Close() { p.server.Close() }
