package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/pool"
)

// probeTimeout is several times what the largest providers need on a busy machine.
const probeTimeout = 15 * time.Second

// Profile is what tfpool knows about a provider. docs/providers.md explains each field.
type Profile = profile.Profile

// Provider is a program to serve.
type Provider struct {
	// Source is its address, as in required_providers.
	Source string
	Path   string
	// Profile, if set, replaces the built-in one.
	Profile *Profile
}

// provider is one reattach address.
type provider struct {
	proxy    *Proxy
	source   reattach.Source
	binary   *binary.File
	profile  Profile
	protocol *protocol.Protocol
	socket   string
	server   *grpc.Server
}

// Add starts the program once, to learn its protocol, and begins to serve it.
func (p *Proxy) Add(ctx context.Context, config Provider) error {
	source, err := reattach.ParseSource(config.Source)
	if err != nil {
		return err
	}
	served := &provider{proxy: p, source: source, profile: profile.Builtin(source), socket: p.dir.ProviderSocket(string(source))}
	if config.Profile != nil {
		served.profile = *config.Profile
	}
	served.profile.MaxAge = cmp.Or(served.profile.MaxAge, profile.DefaultMaxAge)
	if served.binary, err = binary.Open(config.Path); err == nil {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return served.probe(ctx) })
		group.Go(func() error { _, err := served.binary.Current(); return err })
		err = group.Wait()
	}
	if err == nil {
		err = p.listen(served)
	}
	if err != nil {
		return fmt.Errorf("provider %s: %w", source, err)
	}
	p.log.Info("serving provider", "provider", source, "protocol", served.protocol.Version, "path", served.binary.Path)
	return nil
}

func (pr *provider) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("it did not answer as a provider within %s", probeTimeout))
	defer cancel()
	started, err := process.Start(ctx, pr.proxy.dir, process.Spec{Path: pr.binary.Path, Env: environ.New(os.Environ()), Umask: 0o077})
	if err != nil {
		return fmt.Errorf("%q: %w: name a terraform-provider-* program built for this machine, and run it by hand to see its output",
			pr.binary.Path, cmp.Or(context.Cause(ctx), err))
	}
	defer started.Close()
	pr.protocol = protocol.ByVersion(started.Protocol)
	return nil
}

func (p *Proxy) listen(served *provider) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return pool.ErrClosed
	}
	if slices.ContainsFunc(p.providers, func(other *provider) bool { return other.socket == served.socket }) {
		return errors.New("it is named twice, and one address can serve only one program: remove one")
	}
	listener, err := rundir.Listen(served.socket)
	if err != nil {
		return err
	}
	served.server = grpc.NewServer(append(forward.ServerOptions(served.handle),
		grpc.Creds(peerCredentials{}), grpc.StatsHandler(connections{served}), grpc.WaitForHandlers(true))...)
	p.providers = append(p.providers, served)
	p.tasks.Go(func() {
		if err := served.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			p.log.Error("no longer accepting connections", "provider", served.source, "error", err)
		}
	})
	return nil
}
