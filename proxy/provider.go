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
	// Version is checked against lock files. The default is the one in Path, if any.
	Version string
	// Profile, if set, replaces the one that the Proxy has for Source.
	Profile *Profile
}

// provider is one reattach address.
type provider struct {
	proxy    *Proxy
	source   reattach.Source
	version  string // "" if not known
	binary   *binary.File
	profile  Profile
	protocol *protocol.Protocol
	socket   string
	server   *grpc.Server
	// stock is set if the provider was found in a workspace, and not given to Add.
	stock *stock
}

// Add starts the program once, to learn its protocol, and begins to serve it.
func (p *Proxy) Add(ctx context.Context, config Provider) error {
	source, err := reattach.ParseSource(config.Source)
	if err != nil {
		return err
	}
	served := &provider{
		proxy: p, source: source, version: cmp.Or(config.Version, binary.VersionIn(config.Path)),
		profile: p.profileOf(source), socket: p.dir.ProviderSocket(string(source)),
	}
	if config.Profile != nil {
		served.profile = *config.Profile
	}
	if served.binary, err = binary.Open(config.Path); err == nil {
		err = served.open(ctx, environ.New(os.Environ()))
	}
	if err != nil {
		return fmt.Errorf("provider %s: %w", source, err)
	}
	if served.version == "" {
		p.log.Warn("its path shows no version to check lock files against: set version in its provider block", "provider", source)
	}
	return nil
}

func (p *Proxy) profileOf(source reattach.Source) Profile {
	if p.config.Profiles != nil {
		return p.config.Profiles(string(source))
	}
	return profile.Builtin(source)
}

func (pr *provider) open(ctx context.Context, env environ.Environ) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return pr.probe(ctx, env) })
	group.Go(func() error { _, err := pr.binary.Current(); return err })
	if err := group.Wait(); err != nil {
		return err
	}
	if err := pr.proxy.listen(pr); err != nil {
		return err
	}
	pr.proxy.log.Info("serving provider", "provider", pr.source, "version", pr.version, "protocol", pr.protocol.Version, "path", pr.binary.Path)
	return nil
}

func (pr *provider) probe(ctx context.Context, env environ.Environ) error {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("it did not answer as a provider within %s", probeTimeout))
	defer cancel()
	started, err := process.Start(ctx, pr.proxy.dir, process.Spec{Path: pr.binary.Path, Env: env, Umask: 0o077})
	if err != nil {
		return fmt.Errorf("%q: %w: name a terraform-provider-* program built for this machine, and run it by hand to see its output",
			pr.binary.Path, cmp.Or(context.Cause(ctx), err))
	}
	defer started.Close()
	pr.protocol = protocol.ByVersion(started.Protocol)
	return nil
}

func (pr *provider) entry() reattach.Entry {
	return reattach.NewEntry(pr.protocol.Version, cmp.Or(pr.proxy.config.AdvertisedPid, pr.proxy.anchor.Pid), pr.socket)
}

// withdraw closes the address. Its backends end when they have been idle for long enough.
func (pr *provider) withdraw() {
	pr.server.Stop()
	p := pr.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	p.providers = slices.DeleteFunc(p.providers, func(other *provider) bool { return other == pr })
}

func (p *Proxy) listen(served *provider) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return pool.ErrClosed
	}
	if slices.ContainsFunc(p.providers, func(other *provider) bool { return other.socket == served.socket }) {
		return errors.New("it is named twice, and one address can serve only one program: remove one")
	}
	listener, err := rundir.Listen(served.socket)
	if err != nil {
		return err
	}
	served.server = grpc.NewServer(append(slices.Concat(forward.ServerOptions(served.handle), forward.LocalServerOptions()),
		grpc.Creds(peerCredentials{}), grpc.StatsHandler(connections{served}), grpc.WaitForHandlers(true))...)
	p.providers = append(p.providers, served)
	p.tasks.Go(func() {
		if err := served.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			p.log.Error("no longer accepting connections", "provider", served.source, "error", err)
		}
	})
	return nil
}
