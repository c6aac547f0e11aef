package differential

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

// side is the plain or the pooled half of a trial: directories, and a cloud of their own.
type side struct {
	*rig.Lab
	cloud      cloud.Cloud
	workspaces [directories]rig.Workspace
	hasForEach bool
}

func newSide(like rig.Workspace, cli tools.Tool) side {
	s := side{hasForEach: cli.Package == tools.OpenTofu.Package, Lab: like.Lab, cloud: cloud.Cloud(like.NewDir("cloud"))}
	for dir := range directories {
		w := like
		w.Dir = s.NewDir("ws")
		if dir == 0 {
			w.Put(rig.Files{"versions.tf": rig.RequireTest(6)})
			w.Must("init")
		} else { // cheaper than another init
			s.Check(os.CopyFS(w.Dir, os.DirFS(s.workspaces[0].Dir)))
		}
		s.workspaces[dir] = w
	}
	return s
}

// outcome is all that must be equal after a command.
type outcome struct {
	Code          int
	Output, State []string
	// Readers are the logins under which the command read.
	Readers []string
	// Writes are all so far, each with its login.
	Writes []string
}

var timings = regexp.MustCompile(`(?m) after \d+s|^.*Still .*$`)

func (s side) run(c command, dir int, b block, value, loginVariable string) (outcome, []cloud.Answer) {
	w := s.workspaces[dir].With("TEST_LOGIN=" + loginVariable)
	w.Put(rig.Files{"main.tf": configuration(s.cloud, dir, b, value, s.hasForEach)})
	cmd := w.Command(c.args...)
	cmd.Stdin = strings.NewReader(c.input + "\n")
	result := s.Start(cmd).Wait()

	// The lines are sorted, since parallel work finishes in any order.
	output := lines(timings.ReplaceAllString(result.Stdout+result.Stderr, ""))
	o := outcome{Code: result.Code, Output: slices.Sorted(slices.Values(output))}
	if state, _ := os.ReadFile(w.Path("terraform.tfstate")); len(state) > 0 {
		o.State = lines(s.Canonical(string(state)))
	}
	answers, err := s.cloud.TakeAnswers()
	s.Check(err)
	for _, a := range answers {
		o.Readers = append(o.Readers, a.Login)
	}
	o.Readers = slices.Compact(slices.Sorted(slices.Values(o.Readers)))
	o.Writes, err = s.cloud.Writes()
	s.Check(err)
	return o, answers
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// objects returns the value of every object that could exist.
func (s side) objects() map[cloud.Object]string {
	objects := map[cloud.Object]string{}
	for _, login := range logins {
		for dir := range directories {
			o := cloud.Object{Login: login, Name: objectOf(dir)}
			value, err := s.cloud.Get(o)
			s.Check(err)
			objects[o] = value
		}
	}
	return objects
}
