package quota

import (
	"context"
	"errors"
	"flag"
	"log"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults that the command line may still override.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// sendAll makes calls one after the other, for each of the runs in turn, and returns when each was let go.
func sendAll(lengths []time.Duration, key *Limiter, runs ...*Limiter) []time.Duration {
	began, sent := time.Now(), make([]time.Duration, len(lengths))
	var calls sync.WaitGroup
	for i, length := range lengths {
		calls.Go(func() {
			done, _ := Wait(context.Background(), runs[i%len(runs)], key)
			sent[i] = time.Since(began)
			time.Sleep(length)
			done()
		})
		synctest.Wait()
	}
	calls.Wait()
	return sent
}

func TestRunsWithOneKeyKeepToItsLimitsAndEachRunToItsOrder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		limits := Limits{Calls: rapid.IntRange(0, 4).Draw(r, "calls"), PerSecond: float64(rapid.IntRange(0, 8).Draw(r, "rate"))}
		var lengths []time.Duration
		// With few lengths, calls often return at one moment. That frees several places, which is when order is at risk.
		for _, tenths := range rapid.SliceOfN(rapid.IntRange(1, 9), 1, 30).Draw(r, "lengths") {
			lengths = append(lengths, time.Duration(tenths)*100*time.Millisecond)
		}
		var sent []time.Duration
		synctest.Test(t, func(*testing.T) {
			sent = sendAll(lengths, New(limits), New(limits), New(limits))
		})
		for i, at := range sent {
			inFlight := 0
			for j, other := range sent {
				if other <= at && at < other+lengths[j] {
					inFlight++
				}
				if gap := (at - other).Abs(); i != j && limits.PerSecond > 0 && gap.Seconds() < 0.999/limits.PerSecond {
					r.Fatalf("calls %d and %d are %v apart", i, j, gap)
				}
			}
			if limits.Calls > 0 && inFlight > limits.Calls {
				r.Fatalf("%d calls in flight at %v", inFlight, at)
			}
			if i >= 2 && at < sent[i-2] {
				r.Fatalf("call %d passed call %d of its run: %v", i, i-2, sent)
			}
		}
	})
}

func TestRunsWithOneKeyTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := Limits{Calls: 1}
		early, late := New(Limits{Calls: 4}), New(limits)
		sent := sendAll(slices.Repeat([]time.Duration{time.Second}, 5), New(limits), early, early, early, early, late)
		if sent[4] != 2*time.Second {
			t.Errorf("the late run's call should follow the second of the early run's: %v", sent)
		}
	})
}

func TestAnInterruptEndsAWaitAtOnceAndCostsTheNextCallNothing(t *testing.T) {
	for _, limits := range []Limits{{Calls: 1}, {PerSecond: 0.1}} {
		synctest.Test(t, func(t *testing.T) {
			run, key, began, interrupted := New(limits), New(limits), time.Now(), errors.New("interrupted")
			done, _ := Wait(t.Context(), run, key)
			time.AfterFunc(10*time.Second, done)
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, interrupted)
			defer cancel()
			if _, err := Wait(ctx, run, key); !errors.Is(err, interrupted) || time.Since(began) != time.Second {
				t.Errorf("%+v: the wait ended after %v with %v", limits, time.Since(began), err)
			}
			if _, err := Wait(t.Context(), run, key); err != nil || time.Since(began).Round(time.Millisecond) != 10*time.Second {
				t.Errorf("%+v: the next call went after %v with %v", limits, time.Since(began), err)
			}
		})
	}
}

func TestANestedRunPassesCallsThatWaitForAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits, began := Limits{Calls: 1, PerSecond: 1}, time.Now()
		key := New(limits)
		go sendAll([]time.Duration{time.Minute, 0}, key, New(limits), New(limits))
		time.Sleep(time.Millisecond) // both have arrived by then
		if _, err := Wait(t.Context(), New(limits), key.PaceOnly()); err != nil || time.Since(began).Round(time.Millisecond) != time.Second {
			t.Errorf("the nested run's call went after %v with %v", time.Since(began), err)
		}
		time.Sleep(2 * time.Minute)
	})
}

func TestAKeysPaceOutlastsItsRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		var sent []time.Duration
		began := time.Now()
		for _, key := range []string{"a", "b", "a"} {
			l, leave := table.Get(key, Limits{PerSecond: 1})
			sendAll([]time.Duration{0}, l, New(Limits{}))
			sent = append(sent, time.Since(began).Round(time.Millisecond))
			leave()
		}
		if want := []time.Duration{0, 0, time.Second}; !slices.Equal(sent, want) {
			t.Errorf("calls went after %v, want %v", sent, want)
		}
		time.Sleep(2 * time.Second)
		if table.Get("c", Limits{}); len(table.entries) != 1 {
			t.Errorf("%d keys are kept, and only one is in use", len(table.entries))
		}
	})
}
