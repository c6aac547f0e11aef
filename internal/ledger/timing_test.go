package ledger

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestARunsTimeIsDividedAmongTheCallsInFlight(t *testing.T) {
	began := time.Now()
	call := func(provider, typeName string, from, waited, to time.Duration) Call {
		return Call{Provider: provider, Type: typeName, Began: began.Add(from * time.Second), Waited: waited * time.Second, Took: (to - from) * time.Second, Parallelism: 2}
	}
	r := Reading{Calls: []Call{call("a", "a_quick", 1, 0, 3), call("b", "b_slow", 2, 0, 8), call("b", "b_slow", 4, 1, 8)}}
	want := Timing{
		Seconds: 12, CLISeconds: 5, MostInFlight: 2, Parallelism: 2, FullSeconds: 4, HeldByParallelism: true,
		Providers: []ProviderTime{{"b", 2, 5.5, 1}, {"a", 1, 1.5, 0}},
		Types:     []TypeTime{{"b", "b_slow", 2, 10, 6}, {"a", "a_quick", 1, 2, 2}},
	}
	for _, calls := range []float64{0, 1, 2, 1, 1, 2, 2, 2, 0, 0, 0, 0} {
		want.InFlight = append(want.InFlight, calls, calls, calls, calls)
	}
	if diff := cmp.Diff(want, r.Timing(began, began.Add(12*time.Second)), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Error(diff)
	}
	if r.Timing(began, began.Add(13*time.Second)).HeldByParallelism {
		t.Error("-parallelism is blamed for under a third of a run")
	}
}
