// Package settings gathers the daemon's settings from flags, variables and a
// file, in that order of precedence.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/server"
)

const (
	defaultDrainTimeout = 10 * time.Minute
	// defaultMaxStore has room for about eight versions of the largest provider.
	defaultMaxStore = 10 << 30
)

// AccountToStderr is the value of the account setting that names no file.
const AccountToStderr = "stderr"

// Settings are complete after Load.
type Settings struct {
	Proxy        server.Config
	DrainTimeout time.Duration
	// MetricsAddress is "" or has a host.
	MetricsAddress string
	Pprof          bool
	// These are the shim's.
	Disable, Strict, TrustWrapper, PlainInit bool
	// Account is where a run's account goes: a file, AccountToStderr, or "" for nowhere.
	Account string
	// MaxStore is in bytes.
	MaxStore int64

	file             string
	advertisedPid    pidValue
	logFormat        string
	logLevel         string
	maxAge           time.Duration
	providers        providerList
	ignoredVariables nameList
	upjetSource      reattach.Source
	versions         map[reattach.Source]string
	// overrides change profiles, in the file's order.
	overrides map[reattach.Source][]func(*profile.Profile)
	written   map[reattach.Source][]string

	// Common flags locate the daemon, Serve flags shape it, and Run flags shape the shim.
	Common, Serve, Run *pflag.FlagSet
}

// New returns the defaults, and flags that change them.
func New() *Settings {
	s := &Settings{
		Proxy: server.Config{
			Share:       server.DefaultShare,
			IdleTimeout: server.DefaultIdleTimeout, QueueTimeout: server.DefaultQueueTimeout,
			MaxBackendMemory: server.DefaultMaxBackendMemory,
		},
		DrainTimeout: defaultDrainTimeout, MaxStore: defaultMaxStore,
		logFormat: "text", logLevel: "info",
		overrides: map[reattach.Source][]func(*profile.Profile){},
		Common:    pflag.NewFlagSet("common", pflag.ContinueOnError),
		Serve:     pflag.NewFlagSet("serve", pflag.ContinueOnError),
		Run:       pflag.NewFlagSet("run", pflag.ContinueOnError),
		written:   map[reattach.Source][]string{},
		versions:  map[reattach.Source]string{},
	}
	s.Proxy.Profiles = func(source string) profile.Profile { return *s.Profile(reattach.Source(source)) }
	addSwitch(s.Run, &s.Disable, "disable", "run the CLI plain")
	addSwitch(s.Run, &s.Strict, "strict", "fail instead of falling back to the plain CLI")
	addSwitch(s.Run, &s.TrustWrapper, "trust-wrapper", "serve a script or launcher in place of the CLI; it must never run init itself")
	addSwitch(s.Run, &s.PlainInit, "plain-init", "leave every provider of init to the CLI")
	s.Run.StringVar(&s.Account, "account", "", "add what the run saved and spent to this `file`, or write it to \"stderr\"")
	s.Run.Var((*sizeValue)(&s.MaxStore), "max-store", "disk for the packages that init keeps if there is no plugin cache")
	s.Common.StringVar(&s.file, "config", "", "settings `file`, in HCL (default: tfpool/config.hcl in the user's configuration directory, if it exists)")
	s.Common.StringVar(&s.Proxy.Dir, "dir", "", "`directory` for the sockets (default: per user, under XDG_RUNTIME_DIR or the temp directory)")
	s.Common.StringVar(&s.Proxy.CacheDir, "cache-dir", "", "`directory` for packages, and their hashes, schemas and validations (default: tfpool in the user's cache directory, or dir)")
	s.Serve.Var(&s.providers, "provider", "serve a provider, as `SOURCE=PATH`; may be repeated")
	s.Serve.Var(choice{(*string)(&s.Proxy.Share), "a share mode", []string{"reads", "all", "none"}}, "share", "which commands may use one backend at once: reads, all or none")
	s.Serve.Var(&s.ignoredVariables, "ignored-variables", "variables that reach no key and no provider, separated by commas; a name may end in *")
	s.Serve.Var((*countValue)(&s.Proxy.MaxBackends), "max-backends", "most provider processes at once, under which sessions take turns (default: none, but idle ones end past 32)")
	s.Serve.Var((*sizeValue)(&s.Proxy.MaxMemory), "max-memory", "memory for all backends, past which new runs wait (default: idle ones end past half of the cgroup's limit, or of the machine's)")
	s.Serve.Var((*sizeValue)(&s.Proxy.MaxBackendMemory), "max-backend-memory", "give a backend no new sessions once it holds this much")
	s.Serve.Var((*durationValue)(&s.Proxy.FreezeTimeout), "freeze-timeout", "end a backend that neither answers nor runs for this long (default: 30s, for shared backends only)")
	s.Serve.Var((*durationValue)(&s.Proxy.IdleTimeout), "idle-timeout", "end a backend that is unused for this long")
	s.Serve.Var((*durationValue)(&s.maxAge), "max-age", "give a backend no new sessions after this long (default: the profile's, or 5m)")
	s.Serve.Var((*durationValue)(&s.Proxy.QueueTimeout), "queue-timeout", "fail a call that waits this long for a backend")
	s.Serve.Var((*durationValue)(&s.DrainTimeout), "drain-timeout", "on stop, wait this long for runs under way")
	s.Serve.StringVar(&s.Proxy.PackageDir, "package-dir", "", "`directory` for copies of provider packages (default: dir if it is on disk, else a temp directory)")
	s.Serve.Var((*addressValue)(&s.MetricsAddress), "metrics-address", "serve /metrics, /healthz and /readyz here; a port alone means loopback")
	addSwitch(s.Serve, &s.Proxy.AssumeOwnContext, "assume-own-context", "for a sidecar: take every caller to have the daemon's variables, directory and files")
	s.Serve.Var(&s.advertisedPid, "advertised-pid", `with assume-own-context, a process that callers can signal, or "own" (default 1)`)
	addSwitch(s.Serve, &s.Pprof, "pprof", "serve /debug/pprof/ at metrics-address too")
	s.Serve.Var(choice{&s.logFormat, "a log format", []string{"text", "json"}}, "log-format", "text or json")
	s.Serve.Var(choice{&s.logLevel, "a log level", []string{"info", "warn", "error"}}, "log-level", "info, warn or error")
	return s
}

func addSwitch(flags *pflag.FlagSet, value *bool, name, usage string) {
	flags.VarPF((*switchValue)(value), name, "", usage).NoOptDefVal = "true"
}

func (s *Settings) eachFlag(visit func(*pflag.Flag)) {
	for _, flags := range []*pflag.FlagSet{s.Common, s.Serve, s.Run} {
		flags.VisitAll(visit)
	}
}

// Variable returns the name of a setting's environment variable.
func Variable(setting string) string {
	return "TFPOOL_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// Load fills in what the parsed flags left unset.
func (s *Settings) Load() error {
	var err error
	s.eachFlag(func(flag *pflag.Flag) { err = cmp.Or(err, loadVariable(flag)) })
	if _, absent := os.Stat(s.File()); s.file == "" && absent == nil {
		s.file = s.File()
	}
	if err == nil && s.file != "" {
		err = s.loadFile()
	}
	if s.Account == "-" || s.Account == "/dev/stderr" {
		s.Account = AccountToStderr
	}
	s.Proxy.Dir = cmp.Or(s.Proxy.Dir, rundir.Default())
	if user, err := os.UserCacheDir(); err == nil {
		s.Proxy.CacheDir = cmp.Or(s.Proxy.CacheDir, filepath.Join(user, "tfpool"))
	}
	s.Proxy.CacheDir = cmp.Or(s.Proxy.CacheDir, rundir.CacheIn(s.Proxy.Dir))
	if s.Proxy.AssumeOwnContext {
		s.Proxy.AdvertisedPid, _ = strconv.Atoi(cmp.Or(string(s.advertisedPid), "1")) // "own" is 0
	}
	switch {
	case err != nil:
		return err
	case s.Pprof && s.MetricsAddress == "":
		return errors.New("pprof is served at metrics-address: set that too")
	case s.advertisedPid != "" && !s.Proxy.AssumeOwnContext:
		return errors.New("advertised-pid is for a sidecar: remove it, or set assume-own-context too")
	}
	return nil
}

// defaultFileVariable tells a daemon that a shim has started, which has no home, where its user's settings would go.
const defaultFileVariable = "TFPOOL_DEFAULT_CONFIG"

// File returns the settings file that is read if it exists. It is "" if none is named and the user has no home.
func (s *Settings) File() string {
	if s.file != "" {
		path, _ := filepath.Abs(s.file)
		return path
	}
	if dir, err := os.UserConfigDir(); err == nil {
		return filepath.Join(dir, "tfpool", "config.hcl")
	}
	return os.Getenv(defaultFileVariable)
}

func loadVariable(flag *pflag.Flag) error {
	value := os.Getenv(Variable(flag.Name))
	if flag.Changed || value == "" {
		return nil
	}
	items := []string{value}
	if flag.Name == "provider" {
		items = strings.Split(value, ",")
	}
	for _, item := range items {
		if err := flag.Value.Set(strings.TrimSpace(item)); err != nil {
			return fmt.Errorf("%s: %w", Variable(flag.Name), err)
		}
	}
	flag.Changed = true
	return nil
}

// Profile returns a provider's built-in profile with the user's changes.
func (s *Settings) Profile(source reattach.Source) *profile.Profile {
	p := profile.Builtin(source)
	p.MaxAge = cmp.Or(s.maxAge, p.MaxAge)
	p.IgnoredVariables = slices.Concat(p.IgnoredVariables, s.ignoredVariables)
	if source == s.upjetSource && !p.Vouched {
		p.Portable = true // each resource has a directory of its own there, and the credentials are in the request
	}
	for _, name := range profile.Names(source) {
		for _, override := range s.overrides[name] {
			override(&p)
		}
	}
	return &p
}

// Providers returns the programs to serve.
func (s *Settings) Providers() (providers []server.Provider) {
	for _, named := range s.providers {
		providers = append(providers, server.Provider{Source: string(named.source), Path: named.path, Version: s.versions[named.source]})
	}
	return providers
}

// Serves reports whether an entry leads to the daemon of these settings.
func (s *Settings) Serves(entry reattach.Entry) bool {
	dir, _ := filepath.Abs(s.Proxy.Dir)
	return filepath.Dir(entry.Addr.String) == dir
}

// Cache returns the cache on disk.
func (s *Settings) Cache() *cache.Cache {
	return cache.Open(s.Proxy.CacheDir, rundir.CacheIn(s.Proxy.Dir))
}

// Book returns the account of the commands and daemons that have ended. It is "" if dir cannot be used.
func (s *Settings) Book() ledger.Book {
	dir, err := rundir.Resolve(s.Proxy.Dir)
	if err != nil {
		return ""
	}
	return ledger.Book(filepath.Join(dir, rundir.BookName))
}

// Logger returns a logger in the chosen format and level.
func (s *Settings) Logger(output io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(s.logLevel)) // it is one of the choices
	if s.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(output, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: level}))
}

// Choices returns the values of a flag that has only a few.
func Choices(flag *pflag.Flag) []string {
	c, _ := flag.Value.(choice)
	return c.among
}
