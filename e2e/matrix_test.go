package e2e

import (
	"flag"
	"hash/crc32"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// Every test always runs, but those with many cases run only a sample unless -matrix is given, as it is in CI.
var wholeMatrix = flag.Bool("matrix", false, "run every case of the tests that otherwise run a sample, and each load at its full size")

var (
	clis = []tools.Tool{tools.Terraform157, tools.Terraform, tools.OpenTofu}
	// newerCLIs have "test", mocks and ephemeral resources.
	newerCLIs = clis[1:]
)

// sample returns all cases for the whole matrix, and otherwise those at some positions.
func sample[C any](cases []C, positions ...int) (chosen []C) {
	for _, i := range positions {
		chosen = append(chosen, cases[i])
	}
	if *wholeMatrix {
		return cases
	}
	return chosen
}

// oneOf is a sample of one case. The test's name chooses it, so that each CLI gets its share of the tests.
func oneOf[C any](t *testing.T, cases []C) []C {
	return sample(cases, int(crc32.ChecksumIEEE([]byte(t.Name()))%uint32(len(cases))))
}

// either chooses between a cheap size or program, and the costly one that the whole matrix has in its place.
func either[V any](usual, inWholeMatrix V) V {
	if *wholeMatrix {
		return inWholeMatrix
	}
	return usual
}

// aws is for the tests that hold for any version. Version 6 takes seconds for each hash, schema and validation.
func aws() tools.Tool { return either(tools.AWS4, tools.AWS6) }

func onEachCLI(t *testing.T, test func(l lab, cli tools.Tool)) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) { test(newLab(t), cli) })
	}
}
