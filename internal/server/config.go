package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/pool"
)

// What a zero field of Config means.
const (
	DefaultShare            = sharing.AmongReads
	DefaultMaxBackends      = 32
	DefaultMaxBackendMemory = 1 << 30
	DefaultFreezeTimeout    = 30 * time.Second
	DefaultIdleTimeout      = 15 * time.Minute
	DefaultQueueTimeout     = 20 * time.Minute
)

// Config holds a Proxy's settings. The zero value is usable.
type Config struct {
	// Dir holds the sockets. The default is per user.
	Dir   string
	Share sharing.Share
	// MaxBackends, if set, is a limit under which sessions take turns. Otherwise idle backends
	// end past DefaultMaxBackends, and no session waits.
	MaxBackends int
	// MaxMemory, if set, is the bytes for all backends, past which new runs wait. Otherwise idle backends end past
	// half of the cgroup's limit, or of the machine's memory, and a new run waits only if memory is really short.
	MaxMemory        int64
	MaxBackendMemory int64
	IdleTimeout      time.Duration
	QueueTimeout     time.Duration
	// FreezeTimeout ends a backend that has neither answered nor run for so long. The default
	// applies only to shared backends, whose reads can be repeated.
	FreezeTimeout time.Duration
	// PackageDir holds the copies of packages that Admit finds. The default is
	// Dir, or a temp directory if Dir is in memory or forbids programs.
	PackageDir string
	// CacheDir, if set, keeps package hashes, schemas and provider validations on disk, where other
	// processes can use them. If it cannot be written, they go into Dir.
	CacheDir string
	// AssumeOwnContext takes every caller to have this process's environment,
	// directory and files, as a sidecar must. Each connection is then a run.
	AssumeOwnContext bool
	// AdvertisedPid, if set, is the Pid that callers in another pid namespace can signal.
	AdvertisedPid int
	// Profiles, if set, replaces BuiltinProfile. The lists of a built-in profile still count.
	Profiles func(source string) profile.Profile
	// These three may be nil.
	Logger         *slog.Logger
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// openCache returns nil if there is no CacheDir.
func (c *Config) openCache() *cache.Cache {
	if c.CacheDir == "" {
		return nil
	}
	return cache.Open(c.CacheDir, rundir.CacheIn(c.Dir))
}

func (c *Config) complete() error {
	c.Dir = cmp.Or(c.Dir, rundir.Default())
	c.Share = cmp.Or(c.Share, DefaultShare)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, DefaultIdleTimeout)
	c.QueueTimeout = cmp.Or(c.QueueTimeout, DefaultQueueTimeout)
	c.MaxBackendMemory = cmp.Or(c.MaxBackendMemory, DefaultMaxBackendMemory)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if !slices.Contains([]sharing.Share{sharing.AmongReads, sharing.AmongAll, sharing.AmongNone}, c.Share) {
		return fmt.Errorf("share is %q: use reads, all or none", c.Share)
	}
	if min(int64(c.MaxBackends), c.MaxMemory, c.MaxBackendMemory) < 0 || min(c.IdleTimeout, c.QueueTimeout, c.FreezeTimeout) < 0 {
		return errors.New("a limit is negative: use a positive one, or zero for the default")
	}
	return nil
}

// maxUnprovenMemory is about four backends of the largest providers, and all that there is room for of small ones.
const maxUnprovenMemory = 512 << 20

// limits returns the pool's options. A limit that is not set only decides what is kept.
func (c *Config) limits() pool.Options {
	options := pool.Options{
		MaxBackends: cmp.Or(c.MaxBackends, DefaultMaxBackends), Elastic: c.MaxBackends == 0, MaxMemory: c.MaxMemory, MaxBackendMemory: c.MaxBackendMemory,
		IdleTimeout: c.IdleTimeout, QueueTimeout: c.QueueTimeout, Logger: c.Logger,
		MaxLaunches: 2 * runtime.GOMAXPROCS(0), MaxIdle: process.RoomForIdle(), MaxUnprovenMemory: maxUnprovenMemory,
	}
	if c.MaxMemory == 0 {
		total := process.TotalMemory()
		margin := min(total/8, 512<<20) // for the CLIs, and for backends that grow
		options.MaxMemory, options.FreeMemory = total/2, func() int64 { return process.FreeMemory(total) - margin }
	}
	return options
}

// freezeTimeout returns 0 for a backend that is never taken for frozen. The plain CLI waits for ever too.
func (c *Config) freezeTimeout(mode sharing.Mode) time.Duration {
	if mode == sharing.Private {
		return c.FreezeTimeout
	}
	return cmp.Or(c.FreezeTimeout, DefaultFreezeTimeout)
}
