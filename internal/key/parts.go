package key

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/protocol"
)

// The kinds of Part, from the one that says most about a difference.
const (
	Package     = "package"
	Block       = "provider block"
	File        = "file"
	Environment = "environment"
	Directory   = "directory"
	CLI         = "CLI"
)

// Kinds lists them in that order.
var Kinds = []string{Package, Block, File, Environment, Directory, CLI}

// Part is one thing that a key holds. Its name is safe to show.
type Part struct{ Kind, Name string }

// runLabel matches the names that CI services give to the number of a run, such as BUILD_ID. Buildkite's
// and Azure Pipelines' are left out, since their credential helpers need them.
var runLabel = regexp.MustCompile(`^(CI_|CIRCLE_|CODEBUILD_|DRONE_|BITBUCKET_|TRAVIS_)?(BUILD|RUN|JOB|PIPELINE|WORKFLOW)_(ID|UUID|NUM|NUMBER|URL|TAG|DISPLAY_NAME)$`)

// LabelsRun reports a variable whose name says that it tells one run from another.
func (p Part) LabelsRun() bool {
	return p.Kind == Environment &&
		(runLabel.MatchString(p.Name) || environ.Matches(perRunNoise, p.Name) && p.Name != "PWD" && !strings.HasPrefix(p.Name, "TF_"))
}

// OnlyInPinnedKeys reports a part that a portable key would leave out.
func (p Part) OnlyInPinnedKeys() bool {
	return p.Kind == Directory || p.Kind == Environment && environ.Matches(perRunNoise, p.Name)
}

// Parts map what a key is made of to keyed hashes, so that two keys can be told apart by name.
type Parts map[Part]string

// Parts takes a configured key apart. The block is the request's encoded provider block.
func (h Hasher) Parts(c *Context, request, block []byte) Parts {
	sums := map[Part]sum{}
	in := func(kind, name string) sum {
		part := Part{kind, name}
		if _, ok := sums[part]; !ok {
			sums[part] = h.begin("part")
		}
		return sums[part]
	}
	in(Block, "").bytes(block)
	in(CLI, "version or capabilities").strings(strings.Replace(string(request), string(block), "", 1))
	for _, s := range c.config {
		// Deeper names may be a map's keys, which are the user's data.
		if attribute, _, _ := strings.Cut(s.Attribute(), "."); attribute != "" {
			in(Block, attribute).bytes(s.Text)
		}
	}
	for _, f := range c.files() {
		if f.regular() && !slices.ContainsFunc(c.Env, func(entry string) bool { return namesAsNoise(entry, f.name) }) {
			in(File, c.nameOf(f)).files([]file{f})
		}
	}
	for _, entry := range c.Env {
		name, _, _ := strings.Cut(entry, "=")
		in(Environment, name).strings(entry)
		in(Environment, name).files(slices.DeleteFunc(c.files(), func(f file) bool { return !namesAsNoise(entry, f.name) }))
	}
	in(File, "the trusted certificate authorities").strings(c.trustedAuthorities()...)
	in(Directory, "").directory(c)
	parts := Parts{}
	for part, s := range sums {
		parts[part] = s.end()
	}
	return parts
}

// namesAsNoise finds a file that counts only because a per-run variable names it.
// nameOf is for reports. A path from a variable or a configuration is a value, so it names what holds the path.
func (c *Context) nameOf(f file) string {
	holdsPath := func(s protocol.String) bool { return slices.Contains(c.reader.spellings(string(s.Text)), f.name) }
	switch i := slices.IndexFunc(c.config, holdsPath); {
	case i >= 0:
		attribute, _, _ := strings.Cut(c.config[i].Attribute(), ".")
		return "the one in " + attribute
	case f.variable != "":
		return "the one in $" + f.variable
	case slices.ContainsFunc(c.inherited, func(other file) bool { return other.name == f.name }):
		return filepath.Base(f.name) // one of the profile's
	}
	return "one that the configuration names"
}

func namesAsNoise(entry, fileName string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return value == fileName && environ.Matches(perRunNoise, name)
}

// Differences lists the parts that differ, less those that follow from another.
func (p Parts) Differences(other Parts) []Part {
	differing := map[Part]bool{}
	for _, parts := range []Parts{p, other} {
		for part := range parts {
			if p[part] != other[part] {
				differing[part] = true
			}
		}
	}
	found := slices.SortedFunc(maps.Keys(differing), func(a, b Part) int {
		return cmp.Or(slices.Index(Kinds, a.Kind)-slices.Index(Kinds, b.Kind), strings.Compare(a.Name, b.Name))
	})
	namesAttribute := slices.ContainsFunc(found, func(part Part) bool { return part.Kind == Block && part.Name != "" })
	return slices.DeleteFunc(found, func(part Part) bool {
		return part == Part{Block, ""} && namesAttribute ||
			part.Kind == CLI && differing[Part{Block, ""}] ||
			part.Kind == Environment && differing[Part{Directory, ""}] && environ.Matches(perRunNoise, part.Name)
	})
}
