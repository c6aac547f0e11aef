package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

// outcome is what a turn printed and left, by name: plans, states and lock files.
type outcome map[string]string

// differenceFrom describes the first difference, or returns "".
func (o outcome) differenceFrom(other outcome) string {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if o[name] == other[name] {
			continue
		}
		ours, theirs := strings.Split(o[name], "\n"), strings.Split(other[name], "\n")
		line := 0
		for line < min(len(ours), len(theirs))-1 && ours[line] == theirs[line] {
			line++
		}
		excerpt := func(lines []string) string { return strings.Join(lines[line:min(line+5, len(lines))], "\n") }
		return fmt.Sprintf("%s, from line %d:\n%s\n--- and ---\n%s", name, line+1, excerpt(ours), excerpt(theirs))
	}
	return ""
}

// filesOf reads a workspace's lock file and local state.
func (b *bench) filesOf(w rig.Workspace) outcome {
	return outcome{"the lock file": b.Read(w.Path(lockFile)), "the state": b.Canonical(b.Read(w.Path(stateFile)))}
}

// savedPlan shows the plan that a turn saved. The workspace must be the plain one.
func (b *bench) savedPlan(w rig.Workspace) string {
	return b.Canonical(b.chore(w).Must("show", "-json", planFile).Stdout)
}

var randomID = regexp.MustCompile(`\b(vpc|acl|rtb|sg)-[0-9a-f]{8,}\b`)

// withoutIDs masks what moto chooses anew for each VPC that is created.
func (o outcome) withoutIDs() outcome {
	for name, text := range o {
		o[name] = randomID.ReplaceAllString(text, "$1-ID")
	}
	return o
}
