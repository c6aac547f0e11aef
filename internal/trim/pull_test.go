package trim

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
)

func TestASlowPullIsAwaitedAndOneThatHangsIsGivenUp(t *testing.T) {
	t.Parallel()
	pull := func(seconds string) (pulled []byte, err error) {
		dir := t.TempDir()
		c := &caller.Caller{Dir: dir, Program: filepath.Join(dir, "terraform"), Env: environ.New([]string{"PATH=" + os.Getenv("PATH")})}
		check(t, os.WriteFile(c.Program, []byte("#!/bin/sh\nsleep "+seconds+"\nprintf state\n"), 0o755))
		err = pullState(t.Context(), c, cli.Command{}, "s3", func(output io.Reader) (err error) {
			pulled, err = io.ReadAll(output)
			return err
		})
		return pulled, err
	}
	if pulled, err := pull("1"); err != nil || string(pulled) != "state" {
		t.Errorf("a slow pull gave %q, %v", pulled, err)
	}
	if _, err := pull("60"); !errors.Is(err, ErrPullFailed) || !strings.Contains(err.Error(), "no answer in 15s") {
		t.Errorf("a pull that hangs gave %v", err)
	}
}
