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
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/rundir"
)

const (
	// handshakeTimeout and exitTimeout are the CLI's own.
	handshakeTimeout = time.Minute
	exitTimeout      = 2 * time.Second
)

// LaunchError reports a program that ran but did not announce itself as a provider.
type LaunchError struct {
	Status string
	// Panic may hold values, so it is for the CLI's user alone.
	Panic string
}

func (e *LaunchError) Error() string {
	return fmt.Sprintf("it did not answer as a provider of protocol 5 or 6 (%s)", e.Status)
}

// LaunchVariables are set, or left unset, by the launch. A CLI that runs under
// another provider inherits that one's.
var LaunchVariables = []string{
	"TF_PLUGIN_MAGIC_COOKIE", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT",
	"PLUGIN_CLIENT_CERT", "PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_MULTIPLEX_GRPC",
}

// Spec is everything that a provider inherits.
type Spec struct {
	Path  string
	Env   environ.Environ
	Umask int
	// Dir is the working directory. If it is "", the provider gets a
	// directory of its own that holds Files, by their relative names.
	Dir   string
	Files map[string]rundir.File
	// DirInfo, if set, is the directory that Dir must still name.
	DirInfo fs.FileInfo
	// Logger, if set, gets the provider's log.
	Logger hclog.Logger
	// FreezeTimeout, if set, ends the provider when it shows no sign of life for so long.
	FreezeTimeout time.Duration
}

// Process is a running provider.
type Process struct {
	Conn     *grpc.ClientConn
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
// With a directory, the provider keeps its files there and gets a session of its own. With nil, it is
// attached as the CLI's own would be: it has this process's terminal, process group, input and temp directory.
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
		GRPCDialOptions:  forward.LocalDialOptions(),
		RunnerFunc: func(_ hclog.Logger, launch *exec.Cmd, socketDir string) (runner.Runner, error) {
			_ = os.Remove(socketDir)
			cmd := &exec.Cmd{Path: spec.Path, Args: []string{spec.Path}, Dir: spec.Dir}
			// The last entry counts, and go-plugin's own socket directory has a longer name.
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
	var connected plugin.ClientProtocol
	if err == nil {
		p.noteSocket(address, spec.Dir)
		connected, err = p.client.Client()
	}
	client, ok := connected.(*plugin.GRPCClient)
	if err != nil || !ok {
		// go-plugin's error quotes the program's output, which may hold anything.
		p.Kill()
		<-p.Done()
		return &LaunchError{Status: p.ExitStatus(), Panic: p.Panic()}
	}
	if now, _ := os.Stat(spec.Dir); spec.DirInfo != nil && !os.SameFile(now, spec.DirInfo) {
		return errors.New("the working directory was replaced while it started")
	}
	p.removeSocket() // the connection is never dialled again
	p.Conn, p.Protocol = client.Conn, p.client.NegotiatedVersion()
	return nil
}

// noteSocket remembers the socket because old providers put it in TMPDIR.
func (p *Process) noteSocket(address net.Addr, dir string) {
	if address.Network() != "unix" {
		return
	}
	if p.socket = address.String(); !filepath.IsAbs(p.socket) {
		p.socket = filepath.Join(dir, p.socket)
	}
}

// Pid returns the id of the process and of its process group.
func (p *Process) Pid() int { return p.child.cmd.Process.Pid }

// Done is closed once the process has exited and been reaped.
func (p *Process) Done() <-chan struct{} { return p.child.done }

// ExitStatus describes how the process ended. Call it after Done.
func (p *Process) ExitStatus() string { return p.child.cmd.ProcessState.String() }

// Panic returns the panic that the process printed, or "". Call it after Done.
// The text may hold values, so it is for the CLI's user alone.
func (p *Process) Panic() string {
	select {
	case <-p.child.stderr.drained:
	case <-time.After(2 * outputGrace): // go-plugin may never have begun to read
	}
	return p.panics.text()
}

// WroteFile reports whether the provider has added or changed a file in a
// directory of its own. Such a file was meant for the caller's directory.
func (p *Process) WroteFile() bool { return p.scratch.WorkingDirChanged() }

// Kill ends the process group at once.
func (p *Process) Kill() {
	if p.child != nil {
		p.child.kill()
	}
}

// Close asks the provider to exit, ends its group if it does not, and removes its files.
func (p *Process) Close() {
	if p.child != nil {
		// go-plugin's Kill would wait for ever on a frozen provider.
		timer := time.AfterFunc(exitTimeout, p.Kill)
		p.client.Kill()
		timer.Stop()
		p.child.close()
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

// Rename calls this process "tfpool". It may be a copy named terraform, which "pkill terraform" would find.
func Rename() { _ = os.WriteFile("/proc/self/comm", []byte("tfpool"), 0) }
