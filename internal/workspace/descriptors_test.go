package workspace

import "testing"

// OpenTofu's for_each on a provider makes the number of configurations unknown. Such a run must still be served under a usual limit.
func TestAnUnknownNumberOfConfigurationsFitsInto16384Files(t *testing.T) {
	if needed := descriptorsFor([]Candidate{{Configurations: 0}, {Configurations: 10}}, 0); needed > 16384 {
		t.Errorf("it needs %d", needed)
	}
}
