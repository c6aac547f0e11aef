// Package process launches one provider process and tears it down completely.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/transport"
)

const (
	// handshakeTimeout and exitTimeout match the CLI's.
	handshakeTimeout = time.Minute
	exitTimeout      = 2 * time.Second
)

// maxTempDir leaves room for a socket's name within the kernel's limit on its path.
const maxTempDir = 107 - len("/plugin4294967295")

// LaunchError reports a program that ran but did not announce itself as a provider.
type LaunchError struct {
	Status string
	// Panic may contain secrets, so show it only to the CLI's user.
	Panic string
}

func (e *LaunchError) Error() string {
	return fmt.Sprintf("it did not answer as a provider of protocol 5 or 6 (%s)", e.Status)
}

// LaunchVariables are go-plugin's handshake variables. Inherited values are dropped,
// because a CLI that was started by a provider has that provider's.
var LaunchVariables = []string{
	"TF_PLUGIN_MAGIC_COOKIE", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT",
	"PLUGIN_CLIENT_CERT", "PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_MULTIPLEX_GRPC",
}

// Spec is everything that a provider inherits.
type Spec struct {
	Path string
	// Launcher, if set, is a command line that gets Path as its last argument, and becomes that program.
	Launcher []string
	Env      environ.Environ
	Umask    int
	// Dir is the working directory. If it is "", the provider gets a
	// directory of its own that holds Files, by their relative names.
	Dir   string
	Files map[string]rundir.File
	// DirInfo, if set, is the directory that Dir must still name.
	DirInfo fs.FileInfo
	// Logger, if set, gets the provider's log.
	Logger hclog.Logger
	// FreezeTimeout, if set, kills the provider once it has neither answered nor used CPU for this long.
	FreezeTimeout time.Duration
}

// Process is a running provider.
type Process struct {
	// Conn is for calls. go-plugin has a connection of its own, for the provider's output and its shutdown.
	Conn     *transport.Client
	Protocol int

	child    *child
	client   *plugin.Client
	scratch  *rundir.Scratch
	attached bool
	socket   string
	panics   panicLog
	frozen   atomic.Bool
	watch    sync.WaitGroup

	effects sync.Mutex
	// checkedSockets are the inodes of the sockets that SideEffect found harmless.
	checkedSockets map[string]bool
}

// Start launches a provider and connects to it. Ending ctx aborts the launch.
//
// If dir is set, the provider keeps its files there and leads a new Unix session. If dir
// is nil, the provider is attached, as if the CLI had started it: it shares this process's
// terminal, process group, standard input and temp directory.
func Start(ctx context.Context, dir *rundir.Dir, spec Spec) (_ *Process, err error) {
	p := &Process{scratch: &rundir.Scratch{}, attached: dir == nil}
	if !p.attached {
		if p.scratch, err = dir.NewScratch(); err != nil {
			return nil, err
		}
	}
	if err := p.launch(ctx, spec); err != nil {
		p.Kill()
		p.Close()
		if length := len(spec.Env.Get("TMPDIR")); p.attached && length > maxTempDir {
			err = fmt.Errorf("%w; TMPDIR has %d bytes, and a provider's socket fits only if it has at most %d, so set a shorter one", err, length, maxTempDir)
		}
		return nil, err
	}
	if spec.FreezeTimeout > 0 {
		p.watch.Go(func() { p.watchForFreeze(spec.FreezeTimeout) })
	}
	return p, nil
}

func (p *Process) launch(ctx context.Context, spec Spec) (err error) {
	if spec.Dir == "" && !p.attached {
		if spec.Dir, err = p.scratch.MakeWorkingDir(spec.Files); err != nil {
			return err
		}
	}
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		VersionedPlugins: map[int]plugin.PluginSet{5: {}, 6: {}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		StartTimeout:     handshakeTimeout,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: p.scratch.Path},
		Logger:           cmp.Or(spec.Logger, hclog.New(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})),
		Stderr:           &p.panics,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0)}, // the connection cannot be dialled again
		RunnerFunc: func(_ hclog.Logger, launch *exec.Cmd, socketDir string) (runner.Runner, error) {
			_ = os.Remove(socketDir)
			args := slices.Concat(spec.Launcher, []string{spec.Path})
			cmd := &exec.Cmd{Path: args[0], Args: args, Dir: spec.Dir}
			// Override go-plugin's socket directory, whose longer name could overflow a socket path.
			// Of two entries with one name, exec uses the last.
			cmd.Env = append(append(spec.Env.Without(LaunchVariables), launch.Env...), "PLUGIN_UNIX_SOCKET_DIR="+p.scratch.Path)
			var err error
			if p.child, err = startChild(cmd, spec.Umask, p.attached); err != nil {
				return nil, err
			}
			p.child.abort = context.AfterFunc(ctx, p.Kill)
			return p.child, nil
		},
	})

	address, err := p.client.Start()
	if p.child == nil {
		return err
	}
	defer p.child.abort()
	if err == nil {
		p.noteSocket(address, spec.Dir)
		err = p.connect(address)
	}
	if err != nil {
		// go-plugin's error quotes the program's output, which may hold anything.
		p.Kill()
		<-p.Done()
		return &LaunchError{Status: p.ExitStatus(), Panic: p.Panic()}
	}
	if now, _ := os.Stat(spec.Dir); spec.DirInfo != nil && !os.SameFile(now, spec.DirInfo) {
		return errors.New("the working directory was replaced while it started")
	}
	p.removeSocket() // nobody else is to connect
	p.Protocol = p.client.NegotiatedVersion()
	return nil
}

func (p *Process) connect(address net.Addr) (err error) {
	if _, err = p.client.Client(); err == nil {
		p.Conn, err = transport.Dial(address.Network(), address.String())
	}
	return err
}

// noteSocket records the socket's path for removeSocket. Old providers put it in TMPDIR,
// where removing the scratch directory would miss it.
func (p *Process) noteSocket(address net.Addr, dir string) {
	if address.Network() != "unix" {
		return
	}
	p.socket = address.String()
	if !filepath.IsAbs(p.socket) {
		p.socket = filepath.Join(dir, p.socket)
	}
}

// Pid returns the process id. Unless the process is attached, it is also the id of its process group.
func (p *Process) Pid() int { return p.child.cmd.Process.Pid }

// Done is closed once the process has exited and been reaped.
func (p *Process) Done() <-chan struct{} { return p.child.done }

// ExitStatus describes how the process ended. Call it after Done.
func (p *Process) ExitStatus() string { return p.child.cmd.ProcessState.String() }

// Panic returns the panic that the process printed, or "". Call it after Done.
// The text may contain secrets, so show it only to the CLI's user.
func (p *Process) Panic() string {
	select {
	case <-p.child.stderr.drained:
	case <-time.After(2 * outputGrace): // go-plugin may never have begun to read
	}
	return p.panics.text()
}

// WroteFile reports whether the provider changed a file in the working directory made for
// it when Spec.Dir is "". Under the plain CLI, that write would have gone to the caller's
// directory.
func (p *Process) WroteFile() bool { return p.scratch.WorkingDirChanged() }

// Kill kills the process at once, with its process group unless it is attached.
func (p *Process) Kill() {
	if p.child != nil {
		p.child.kill()
	}
}

// Close asks the provider to exit, kills it if it has not within 2 s, and removes its files.
func (p *Process) Close() {
	if p.child != nil {
		// go-plugin's Kill would wait for ever on a frozen provider.
		timer := time.AfterFunc(exitTimeout, p.Kill)
		p.client.Kill()
		timer.Stop()
		if p.child.close(); p.Conn != nil {
			p.Conn.CloseAfterExit()
		}
		p.watch.Wait()
	}
	p.removeSocket()
	p.scratch.Remove()
}

func (p *Process) removeSocket() {
	if info, err := os.Lstat(p.socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(p.socket)
	}
	p.socket = ""
}

// Rename sets this process's name to "tfpool". The executable may be a copy named
// terraform, which "pkill terraform" would otherwise match.
func Rename() { _ = os.WriteFile("/proc/self/comm", []byte("tfpool"), 0) }
