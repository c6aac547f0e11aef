// Package rig runs real CLIs, providers and daemons on loopback, for the tests,
// the demo and the benchmark.
package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// T is the part of testing.TB that the rig uses.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Lab is a machine in miniature: its own home, temp directory and provider mirrors.
type Lab struct {
	T
	Programs
	Root, Home, Temp string
	// Env is all that its programs inherit.
	Env []string
}

// NewLab returns a Lab whose CLIs can install the test provider and providers.
func NewLab(t T, programs Programs, providers ...tools.Tool) *Lab {
	t.Helper()
	root, err := os.MkdirTemp("", "tfp") // short, for the sockets
	l := &Lab{T: t, Programs: programs, Root: root}
	l.Check(err)
	t.Cleanup(func() {
		races, _ := filepath.Glob(root + "/race.*") // a run's own proxy has no standard error to report one on
		for _, report := range races {
			t.Errorf("%s", l.Read(report))
		}
		_ = os.RemoveAll(root)
	})
	l.Home, l.Temp = l.NewDir("home"), l.NewDir("tmp")

	mirrors := []string{programs.Mirror()}
	for _, provider := range providers {
		l.Tool(provider)
		mirrors = append(mirrors, provider.Mirror())
	}
	var config strings.Builder
	for _, mirror := range mirrors {
		fmt.Fprintf(&config, "  filesystem_mirror {\n    path = %q\n  }\n", mirror)
	}
	l.Write(filepath.Join(root, "cli.tfrc"), "provider_installation {\n"+config.String()+"}\n")

	l.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + l.Home, "TMPDIR=" + l.Temp, "TF_CLI_CONFIG_FILE=" + filepath.Join(root, "cli.tfrc"),
		"TF_INPUT=0", "GORACE=halt_on_error=1 atexit_sleep_ms=0 log_path=" + root + "/race",
		// Nothing may leave loopback.
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "HTTPS_PROXY=http://127.0.0.1:9", "HTTP_PROXY=http://127.0.0.1:9",
	}
	return l
}

// Check stops at an error.
func (l *Lab) Check(err error) {
	l.Helper()
	if err != nil {
		l.Fatalf("%v", err)
	}
}

// Tool returns a real program's path.
func (l *Lab) Tool(tool tools.Tool) string {
	l.Helper()
	path, err := tool.Path()
	l.Check(err)
	return path
}

// NewDir makes an empty directory.
func (l *Lab) NewDir(prefix string) string {
	l.Helper()
	dir, err := os.MkdirTemp(l.Root, prefix)
	l.Check(err)
	return dir
}

// Write writes a file, and the directories above it.
func (l *Lab) Write(path, contents string) {
	l.Helper()
	l.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	l.Check(os.WriteFile(path, []byte(contents), 0o644))
}

// Read returns a file's contents.
func (l *Lab) Read(path string) string {
	l.Helper()
	contents, err := os.ReadFile(path)
	l.Check(err)
	return string(contents)
}

// Await polls until something is so. The deadline only ends a hang.
func (l *Lab) Await(what string, isSo func() bool) {
	l.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !isSo(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("gave up waiting until %s", what)
		}
	}
}

// With returns the same lab with more variables.
func (l *Lab) With(env ...string) *Lab {
	more := *l
	more.Env = append(l.Env[:len(l.Env):len(l.Env)], env...)
	return &more
}
