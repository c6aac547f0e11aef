package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/pool"
)

// probeTimeout is several times what the largest providers need on a busy machine.
const probeTimeout = 15 * time.Second

// Provider is a program to serve.
type Provider struct {
	// Source is its address, as in required_providers.
	Source string
	Path   string
	// Version is checked against lock files. The default is the one in Path, if any.
	Version string
	// Profile, if set, replaces the one that the Proxy has for Source. The built-in lists still count.
	Profile *Profile
}

// provider is one reattach address.
type provider struct {
	proxy    *Proxy
	source   reattach.Source
	version  string // "" if not known
	program  catalog.Program
	profile  *profile.Profile
	protocol *protocol.Protocol
	socket   string
	listener *rundir.Socket
	server   *grpc.Server
	// referred says why a run's own proxy serves the provider. It is "" in any other proxy.
	referred sharing.Reason
	// One of these is set: named if the provider was given to Add, and entry if it was found in a workspace.
	named *catalog.Executable
	entry *catalog.Entry[*provider]
}

// Add starts the program once to learn its protocol, unless that is in the cache, and begins to serve it. Naming a
// provider vouches for it: commands that only read may share its backends.
func (p *Proxy) Add(ctx context.Context, config Provider) error {
	source, err := reattach.ParseSource(config.Source)
	if err != nil {
		return err
	}
	served := &provider{
		proxy: p, source: source, version: cmp.Or(config.Version, catalog.VersionIn(config.Path)),
		profile: p.profileOf(source, config.Profile), socket: p.socketFor(string(source)), referred: p.defaultReferral(),
	}
	served.profile.Vouched = true
	if served.named, err = p.catalog.Open(config.Path); err == nil {
		served.program = served.named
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

// servePackage checks a workspace's package as the CLI would, and returns a provider
// that runs it. Release the provider's entry when the run has ended.
func (p *Proxy) servePackage(ctx context.Context, referral sharing.Referral, env environ.Environ) (*provider, error) {
	chosen := referral.Provider
	installed, err := p.catalog.Check(chosen)
	if err != nil {
		return nil, err
	}
	p.noteSpared(installed.Spared)
	for _, served := range p.served() {
		if served.named != nil && served.source == chosen.Source && served.named.Is(installed.Path) {
			return served, nil
		}
	}
	entry, err := p.catalog.Acquire(ctx, installed, func(ctx context.Context, entry *catalog.Entry[*provider]) (*provider, error) {
		pr := &provider{
			proxy: p, source: chosen.Source, version: chosen.Version, program: entry.Program, entry: entry,
			profile: cmp.Or(referral.Profile, p.profileFor(chosen.Source)), socket: p.socketFor(rand.Text()),
			referred: cmp.Or(referral.Reason, p.defaultReferral()),
		}
		return pr, pr.open(ctx, env.Without([]string{reattach.Variable}))
	})
	if err != nil {
		return nil, err
	}
	return entry.Server, nil
}

func (pr *provider) open(ctx context.Context, env environ.Environ) error {
	build, err := pr.program.Current()
	if err != nil {
		return err
	}
	if version, ok := pr.proxy.cache.Get(protocolKey(build)); ok && len(version) == 1 {
		pr.protocol = protocol.ByVersion(int(version[0]))
	} else if err := pr.probe(ctx, env, build); err != nil {
		return err
	}
	if err := pr.proxy.listen(pr); err != nil {
		return err
	}
	pr.proxy.log.Info("serving provider", "provider", pr.source, "version", pr.version, "protocol", pr.protocol.Version, "path", env.Conceal(pr.program.Where()))
	return nil
}

func protocolKey(build *catalog.Build) cache.Key {
	return cache.PublicKey([]byte("protocol " + build.ID))
}

func (pr *provider) rememberProtocol(build *catalog.Build, version int) {
	if build.Compiled {
		pr.proxy.cache.Put(protocolKey(build), []byte{byte(version)})
	}
}

func (pr *provider) probe(ctx context.Context, env environ.Environ, build *catalog.Build) error {
	file, _, err := pr.program.Locate(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("it did not answer as a provider within %s", probeTimeout))
	defer cancel()
	started, err := process.Start(ctx, pr.proxy.dir, process.Spec{Path: file.Path, Env: env, Umask: 0o077})
	if err != nil {
		return fmt.Errorf("%q: %w: name a terraform-provider-* program built for this machine, and run it by hand to see its output",
			file.Path, cmp.Or(context.Cause(ctx), err))
	}
	defer started.Close()
	pr.protocol = protocol.ByVersion(started.Protocol)
	pr.rememberProtocol(build, started.Protocol)
	return nil
}

func (pr *provider) reattachEntry() reattach.Entry {
	return reattach.NewEntry(pr.protocol.Version, cmp.Or(pr.proxy.config.AdvertisedPid, pr.proxy.anchor.Pid), pr.socket)
}

// Withdraw closes the address. Its backends end when they have been idle for long enough.
func (pr *provider) Withdraw() {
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
	served.listener = listener
	served.server = grpc.NewServer(append(slices.Concat(forward.ServerOptions(handle), forward.LocalServerOptions()),
		grpc.Creds(peerCredentials{}), grpc.StatsHandler(connections{served}), grpc.WaitForHandlers(true))...)
	p.providers = append(p.providers, served)
	p.tasks.Go(func() {
		if err := served.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			p.log.Error("no longer accepting connections", "provider", served.source, "error", err)
		}
	})
	return nil
}
