package ledger

import (
	"encoding/json"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/spans"
)

// keysNoted is how many of a reply's earlier keys a new one is compared with.
const keysNoted = 8

// Fetch is a schema or the validation of a provider block that a backend had to be asked for.
type Fetch struct {
	Span   trace.Span
	Method *protocol.Method
	Took   time.Duration
}

type notedKey struct {
	Key   cache.Key
	Parts key.Masked
	At    time.Time
}

// NotRemembered is told of a reply that was looked for under a key, and has now been fetched. Its cause is the
// smallest difference from an earlier key. Warns is set if the reply has a warning.
func (u *Use) NotRemembered(f Fetch, replyKey cache.Key, parts key.Parts, warns bool) {
	notes, noteKey := u.run.ledger.notes, cache.LocalKey([]byte("keys of "+f.Method.Name+" "+u.Build.ID))
	var earlier []notedKey
	_ = json.Unmarshal(notes.get(noteKey), &earlier) // with no note, it is a first sight
	var nearest []key.Part
	var fetched *notedKey
	for _, noted := range earlier {
		if nearest = nearer(nearest, parts.Differences(noted.Parts.Beside(parts))); noted.Key == replyKey {
			fetched = &noted
		}
	}
	cost := Cost{Reason: "cold", Cause: "it had not been asked for before"}
	switch {
	case fetched != nil && time.Since(fetched.At) < f.Took+time.Second/10: // another run has just fetched it too
	case fetched != nil && warns:
		cost = Cost{Reason: "warning", Cause: "a reply with a warning is not kept on disk", Cure: cureOfWarning}
	case fetched != nil:
		cost = Cost{Reason: "dropped", Cause: "it had been dropped from the cache", Cure: cureOfFullCache}
	case nearest != nil:
		cost = Cost{Reason: nearest[0].Kind, Cause: differsPrefix + describe(nearest), Cure: u.cureOfDifferences(nearest)}
	}
	if outgrown := !u.Listed && u.Profile.ReplyVersions != "" && u.Profile.Portable; outgrown && fetched == nil && cost.Cure == "" {
		cost.Cause += fmt.Sprintf("; its profile covers versions %q and not %q, so every variable and attribute counts", u.Profile.ReplyVersions, u.Version)
		cost.Cure = cureOfVersion
	}
	u.noteFetch(f, cost)
	if fetched == nil {
		note, _ := json.Marshal(append(earlier[max(0, len(earlier)-keysNoted+1):], notedKey{replyKey, parts.Masked(), time.Now()})) // it holds only strings and a time
		notes.put(noteKey, note, u.Build.Compiled)
	}
}

// FetchedForLog is told of a reply that was not looked for, since the run wants the provider's log.
func (u *Use) FetchedForLog(f Fetch) {
	u.noteFetch(f, Cost{Reason: "private", Cause: "the run wants the provider's log", Cure: CureOfLog})
}

// FetchedForFiles is told of a large schema that was not looked for, since its key would hold too many files.
func (u *Use) FetchedForFiles(f Fetch) {
	u.noteFetch(f, Cost{Reason: key.Directory, Cause: "the directory has too many files that the schema might depend on", Cure: u.cureByAudit()})
}

func (u *Use) noteFetch(f Fetch, cost Cost) {
	cost.Provider, cost.Work, cost.Seconds = string(u.Source), "validation", f.Took.Seconds()
	if f.Method.Kind == protocol.Schema {
		cost.Work = "schema fetch"
	}
	f.Span.SetAttributes(spans.Reason.String(cost.Reason), spans.Text(spans.Detail, cost.Cause), spans.Text(spans.Cure, cost.Cure))
	u.run.ledger.log.Info("reply not remembered", "provider", cost.Provider, "pid", u.run.pid, "method", f.Method.Name,
		"reason", cost.Reason, "detail", cost.Cause, "cure", cost.Cure)
	u.run.add(AccountOf(cost))
}
