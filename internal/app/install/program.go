package install

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/safefile"
)

// program is the CLI that the user's init will be.
type program struct {
	flavour cli.Flavour
	// id is the same for equal programs, on any machine.
	id string
	// version is set if a wrapper chooses the program.
	version string
}

func (in *Init) identify(ctx context.Context) (program, error) {
	found := cli.Identify(in.CLI)
	if found.Wraps {
		return in.askVersion(ctx)
	}
	file, info, err := safefile.Open(in.CLI, math.MaxInt64)
	if err != nil {
		return program{}, err
	}
	defer func() { _ = file.Close() }()
	// A Go program begins with its build ID, which is a hash of all of it.
	head := sha256.New()
	_, err = io.Copy(head, io.LimitReader(file, 64<<10))
	return program{flavour: found.Flavour, id: fmt.Sprintf("%x %d", head.Sum(nil), info.Size())}, err
}

func (in *Init) askVersion(ctx context.Context) (program, error) {
	var output bytes.Buffer
	err := in.run(ctx, helperRun{dir: in.Command.Chdir, args: []string{"version"}, stdout: &output})
	match := regexp.MustCompile(`(?m)^(Terraform|OpenTofu) v(\d+\.\d+\.\d+)\S*`).FindStringSubmatch(output.String())
	if err != nil || match == nil {
		return program{}, errors.New("the wrapper does not say which CLI it runs")
	}
	return program{flavour: map[string]cli.Flavour{"Terraform": cli.Terraform, "OpenTofu": cli.OpenTofu}[match[1]], id: match[0], version: match[2]}, nil
}

// helperRun is a run of the CLI that tfpool makes for itself.
type helperRun struct {
	// dir is for -chdir. The run starts in the user's directory, where version managers and the CLI's configuration are found.
	dir            string
	args, env      []string
	stdout, stderr io.Writer
}

// interruptGrace is how long an interrupted run gets to remove its temp files.
const interruptGrace = 2 * time.Second

func (in *Init) run(ctx context.Context, r helperRun) error {
	if r.dir != "" {
		r.args = append([]string{"-chdir=" + r.dir}, r.args...)
	}
	cmd := exec.CommandContext(ctx, in.CLI, r.args...)
	cmd.Env = slices.Concat([]string(in.Caller.Env.Without([]string{"TF_CLI_ARGS*"})), []string{
		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0",
		"GITHUB_OUTPUT=" + os.DevNull,                      // the wrappers of GitHub actions write their step's outputs there
		"GOGC=" + cmp.Or(in.Caller.Env.Get("GOGC"), "400"), // a short run spends a third of its time on collecting garbage
	}, r.env)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.stdout, r.stderr, interruptGrace
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	err := process.RunTied(cmd, func() {})
	if errors.Is(err, exec.ErrWaitDelay) { // an ssh that git has left behind keeps the pipes open
		return nil
	}
	return err
}
