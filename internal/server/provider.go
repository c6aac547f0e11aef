package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/pool"
)

// Provider is a program to serve.
type Provider struct {
	// Source is its address, as in required_providers.
	Source string
	Path   string
	// Version is checked against lock files. The default is the one in Path, if any.
	Version string
	// Profile, if set, replaces the one that the Proxy has for Source. The built-in lists still count.
	Profile *profile.Profile
}

// provider is one reattach address.
type provider struct {
	backend.Provider
	socket   string
	listener *rundir.Socket
	server   *transport.Server
	withdraw func()
	// One of these is set: named if the provider was given to Add, and entry if it was found in a workspace.
	named *catalog.Executable
	entry *catalog.Entry[*provider]
}

// Withdraw closes the address. Its backends end when they have been idle for long enough.
func (pr *provider) Withdraw() { pr.withdraw() }

// Add starts the program once to learn its protocol, unless that is in the cache, and begins to serve it. Naming a
// provider vouches for it: commands that only read may share its backends.
func (s *Server) Add(ctx context.Context, config Provider) error {
	source, err := reattach.ParseSource(config.Source)
	if err != nil {
		return err
	}
	served := &provider{socket: s.home.socketFor(string(source)), Provider: backend.Provider{
		Source: source, Version: cmp.Or(config.Version, catalog.VersionIn(config.Path)), Profile: s.profileOf(source, config.Profile), Referred: s.referral,
	}}
	served.Profile.Vouched = true
	if served.named, err = s.catalog.Open(config.Path); err == nil {
		served.Program = served.named
		err = s.open(ctx, served, environ.New(os.Environ()))
	}
	if err != nil {
		return fmt.Errorf("provider %s: %w", source, err)
	}
	if served.Version == "" {
		s.log.Warn("its path shows no version to check lock files against: set version in its provider block", "provider", source)
	}
	return nil
}

// servePackage checks a workspace's package as the CLI would, and returns a provider
// that runs it. Release the provider's entry when the run has ended.
func (s *Server) servePackage(ctx context.Context, referral sharing.Referral, env environ.Environ, book *ledger.Run) (*provider, error) {
	chosen := referral.Provider
	installed, err := s.catalog.Check(chosen)
	if err != nil {
		return nil, err
	}
	book.Checked(chosen.Source, installed.Hashing)
	for _, served := range s.served() {
		if served.named != nil && served.Source == chosen.Source && served.named.Is(installed.Path) {
			return served, nil
		}
	}
	entry, err := s.catalog.Acquire(ctx, installed, func(ctx context.Context, entry *catalog.Entry[*provider]) (*provider, error) {
		pr := &provider{entry: entry, socket: s.home.socketFor(rand.Text()), Provider: backend.Provider{
			Source: chosen.Source, Version: chosen.Version, Program: entry.Program,
			Profile: cmp.Or(referral.Profile, s.profileFor(chosen.Source)), Referred: cmp.Or(referral.Reason, s.referral),
		}}
		return pr, s.open(ctx, pr, env.Without([]string{reattach.Variable}))
	})
	if err != nil {
		return nil, err
	}
	return entry.Server, nil
}

func (s *Server) open(ctx context.Context, pr *provider, env environ.Environ) error {
	if err := s.services.Starter.LearnProtocol(ctx, &pr.Provider, env); err != nil {
		return err
	}
	if err := s.listen(pr); err != nil {
		return err
	}
	s.log.Info("serving provider", "provider", pr.Source, "version", pr.Version, "protocol", pr.Protocol.Version, "path", env.Conceal(pr.Program.Where()))
	return nil
}

func (s *Server) entryFor(pr *provider) reattach.Entry {
	return reattach.NewEntry(pr.Protocol.Version, cmp.Or(s.config.AdvertisedPid, s.anchor.Pid), pr.socket)
}

func (s *Server) listen(served *provider) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return pool.ErrClosed
	}
	if slices.ContainsFunc(s.providers, func(other *provider) bool { return other.socket == served.socket }) {
		return errors.New("it is named twice, and one address can serve only one program: remove one")
	}
	listener, err := rundir.Listen(served.socket)
	if err != nil {
		return err
	}
	served.listener = listener
	served.server = transport.Serve(listener, s.log.With("provider", served.Source), func(conn net.Conn) transport.Handler { return s.openSession(served, conn) })
	served.withdraw = func() {
		served.server.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.providers = slices.DeleteFunc(s.providers, func(other *provider) bool { return other == served })
	}
	s.providers = append(s.providers, served)
	return nil
}
