package ledger

import (
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
)

// namesListed is the most variables or files that one miss names.
const namesListed = 6

// newBackendReasons are the values of Miss.Reason. No miss has the reason "command" any more, but the key stays in the JSON.
var newBackendReasons = []string{"private", "cold", "ended", "command", key.Package, key.Block, key.File, key.Environment, key.Directory, key.CLI}

// explainedKey is a shared backend's key, and what went into it.
type explainedKey struct {
	source reattach.Source
	hash   string
	parts  key.Parts
}

// Assignment says which configured backend a session has got.
type Assignment struct {
	sharing.Decision
	// Span is that of the call which got the backend.
	Span   trace.Span
	Pid    int
	Reused bool
	// Took is the time of the backend's start and Configure.
	Took  time.Duration
	Width key.Width
	Key   string
	// Parts takes the key apart. It is called only for a new shared backend.
	Parts func() key.Parts
}

// Assigned tells status, the log and the span what a session got, and why.
func (u *Use) Assigned(a Assignment) {
	l := u.run.ledger
	u.run.Decided(u.Source, a.Decision)
	if a.Reused {
		l.change(func() { l.hits++ })
		return
	}
	miss := Miss{Reason: "private", Detail: "a private backend: " + string(a.Reason), Cure: u.cureOfPrivate(a.Reason)}
	if a.Mode == sharing.Shared {
		wanted := explainedKey{u.Source, a.Key, a.Parts()}
		wanted.parts[key.Part{Kind: key.Package}] = u.Build.ID
		l.locked(func() {
			miss = u.explainLocked(wanted, a.Width)
			l.warm[a.Pid] = wanted
		})
		message := "miss"
		if miss.Cure == "" {
			message = "new backend"
		}
		l.log.Info(message, "provider", u.Source, "pid", u.run.pid, "reason", miss.Reason, "detail", miss.Detail, "cure", miss.Cure)
	}
	miss.Provider = string(u.Source)
	a.Span.SetAttributes(spans.Reason.String(miss.Reason), spans.Text(spans.Detail, miss.Detail), spans.Text(spans.Cure, miss.Cure))
	l.locked(func() {
		if miss.Cure == "" {
			l.expected[miss.Reason]++
			return
		}
		l.misses[miss.Reason]++
		l.recentMisses.Add(miss, struct{}{})
	})
	cost := Cost{Provider: miss.Provider, Work: "new process", Reason: miss.Reason, Cause: miss.Detail, Cure: miss.Cure, Seconds: a.Took.Seconds()}
	if slices.Contains(key.Kinds, miss.Reason) {
		cost.Cause = differsPrefix + miss.Detail
	}
	u.run.add(AccountOf(cost))
}

// explainLocked compares a key with those of the warm backends, and names the smallest
// difference. If the result has no cure, it is expected work and no miss.
func (u *Use) explainLocked(wanted explainedKey, width key.Width) Miss {
	l := u.run.ledger
	var nearest []key.Part
	for _, theirs := range l.warm {
		if theirs.hash == wanted.hash {
			return Miss{Reason: "ended", Detail: "its backend is retired and still in use, or was slow to start"}
		}
		if theirs.source == u.Source {
			nearest = nearer(nearest, wanted.parts.Differences(theirs.parts))
		}
	}
	if ending, ok := l.endings.Peek(wanted.hash); ok {
		return Miss{Reason: "ended", Detail: "its backend has ended: " + ending, Cure: l.settings.cureOfEnding(ending, width)}
	}
	if nearest == nil {
		return Miss{Reason: "cold", Detail: "no backend of the provider is warm"}
	}
	return Miss{Reason: nearest[0].Kind, Detail: describe(nearest), Cure: u.cureOfDifferences(nearest)}
}

// nearer returns the smaller of two lists of differences. An empty one does not count.
func nearer(one, other []key.Part) []key.Part {
	if len(other) > 0 && (len(one) == 0 || distance(other) < distance(one)) {
		return other
	}
	return one
}

// distance takes a backend with the same provider block for the nearest.
func distance(differences []key.Part) int {
	if kind := differences[0].Kind; kind == key.Package || kind == key.Block {
		return 1000 + len(differences)
	}
	return len(differences)
}

const differsPrefix = "it differs from an earlier run in "

func describe(differences []key.Part) string {
	var kinds []string
	names := map[string][]string{}
	for _, part := range differences {
		if !slices.Contains(kinds, part.Kind) {
			kinds = append(kinds, part.Kind)
		}
		switch listed := len(names[part.Kind]); {
		case part.Name == "":
		case listed < namesListed:
			names[part.Kind] = append(names[part.Kind], part.Name)
		case listed == namesListed:
			names[part.Kind] = append(names[part.Kind], "and more")
		}
	}
	for i, kind := range kinds {
		if len(names[kind]) > 0 {
			kinds[i] += ": " + strings.Join(names[kind], ", ")
		}
	}
	return strings.Join(kinds, "; ")
}
