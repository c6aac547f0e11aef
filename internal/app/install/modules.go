package install

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
)

// mayGetModules is false if the user has said -get=false, and once they have been fetched.
func (in *Init) mayGetModules() bool {
	return len(in.ExtraArgs) == 0 && (in.Command.Flag("get") == "" || in.Command.Switch("get"))
}

// getModules does the part of init that fetches modules, which the user's init then leaves out.
func (in *Init) getModules(ctx context.Context) error {
	args := []string{"get", "-no-color"}
	if in.Command.Switch("upgrade") {
		args = append(args, "-update")
	}
	output, err := in.get(ctx, slices.Concat(args, in.flagsOf("test-directory", "var", "var-file")))
	if err != nil && strings.Contains(output, "flag provided but not defined: -var") { // that CLI's init ignores variables too
		output, err = in.get(ctx, slices.Concat(args, in.flagsOf("test-directory")))
	}
	if err != nil {
		return errors.New("the modules cannot be fetched")
	}
	in.ExtraArgs, in.warnings = []string{"-get=false"}, warningsIn(output)
	return nil
}

// get shows the progress as it comes, and whatever a helper program asks. It holds the
// diagnostics back, since the user's init gives them too.
func (in *Init) get(ctx context.Context, args []string) (output string, err error) {
	var stdout, stderr bytes.Buffer
	err = in.run(ctx, helperRun{
		dir: in.Command.Chdir, args: args,
		stdout: io.MultiWriter(&stdout, &lines{each: untilDiagnostics(in.tell)}),
		stderr: io.MultiWriter(&stderr, &lines{each: untilDiagnostics(func(line string) { _, _ = io.WriteString(in.Stderr, line) })}),
	})
	if err != nil {
		return stderr.String(), err
	}
	return stdout.String(), nil
}

func untilDiagnostics(show func(line string)) func(line string) {
	reached := false
	return func(line string) {
		reached = reached || strings.HasPrefix(line, "Error") || strings.HasPrefix(line, "Warning") || strings.HasPrefix(line, "Usage:") || strings.HasPrefix(line, "There are some problems")
		if !reached && line != "\n" {
			show(line)
		}
	}
}

// lines calls each for every whole line that is written to it.
type lines struct {
	each    func(line string)
	partial []byte
}

func (l *lines) Write(text []byte) (int, error) {
	l.partial = append(l.partial, text...)
	for {
		line, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return len(text), nil
		}
		l.each(string(line) + "\n")
		l.partial = rest
	}
}
