package e2e

import (
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/differential"
)

// Four rounds use each source of login once. "make chaos" runs many more, from any seed.
func TestRandomSequencesEqualThePlainCLIs(t *testing.T) {
	t.Parallel()
	for _, trial := range sample(differential.Trials(1, 4), 1) {
		t.Run(trial.String(), func(t *testing.T) {
			t.Log(trial.Run(newLoadLab(t).Lab))
		})
	}
}
