package proxy

import (
	"encoding/json"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/trim"
)

// keysNoted is how many of a reply's earlier keys a new one is compared with.
const keysNoted = 8

// fetch is a schema or a validation that was not remembered, so that a backend had to be asked.
type fetch struct {
	use  *use
	call *call
	// earlier are the keys of the replies that were fetched before it, the latest last.
	earlier []notedKey
}

type notedKey struct {
	Key   cache.Key
	Parts key.Masked
}

// beginFetch returns nil for a call that is too quick to be worth explaining.
func (u *use) beginFetch(c *call) *fetch {
	if c.method.Kind != protocol.Schema && c.method.Kind != protocol.ValidateProvider {
		return nil
	}
	f := &fetch{use: u, call: c}
	_ = json.Unmarshal(u.run.proxy.notes.get(f.noteKey()), &f.earlier) // with no note, it is a first sight
	return f
}

func (f *fetch) noteKey() cache.Key {
	return cache.LocalKey([]byte("keys of " + f.call.method.Name + " " + f.use.build.ID))
}

// explain puts the fetch into the account, with the smallest difference from an earlier key as its cause.
func (f *fetch) explain(replyKey cache.Key, parts key.Parts, o outcome) {
	u := f.use
	cost := Cost{Reason: "cold", Cause: "it had not been asked for before"}
	var nearest []key.Part
	seen := false
	for _, noted := range f.earlier {
		seen = seen || noted.Key == replyKey
		if differences := parts.Differences(noted.Parts.Beside(parts)); len(differences) > 0 && (nearest == nil || distance(differences) < distance(nearest)) {
			nearest = differences
		}
	}
	switch {
	case seen && f.call.method.HasDiagnostics(o.reply.Bytes()):
		cost = Cost{Reason: "warning", Cause: "a reply with a warning is not kept on disk", Cure: cureOfWarning}
	case seen:
		cost = Cost{Reason: "dropped", Cause: "it had been dropped from the cache", Cure: cureOfFullCache}
	case nearest != nil:
		cost = Cost{Reason: nearest[0].Kind, Cause: differsIn(nearest), Cure: u.cureOfDifferences(nearest)}
	}
	u.noteFetch(f.call, cost, o.took)
	if !seen {
		note, _ := json.Marshal(append(f.earlier[max(0, len(f.earlier)-keysNoted+1):], notedKey{replyKey, parts.Masked()})) // it holds only strings
		u.run.proxy.notes.put(f.noteKey(), note, u.build.Compiled)
	}
}

// noteUnremembered explains an answer that was not even looked for among the remembered replies.
func (u *use) noteUnremembered(c *call, o outcome) {
	switch {
	case c.failed(o) || o.doubt != "":
	case c.method.Kind == protocol.ValidateProvider && u.run.log != nil && u.schemas.worthRemembering():
		u.noteFetch(c, Cost{Reason: "private", Cause: "the run wants the provider's log", Cure: cureOfLog}, o.took)
	case c.method.Kind == protocol.Schema && c.doubt == "" && len(o.reply.Bytes()) >= trim.LargeSchema:
		u.noteFetch(c, Cost{Reason: key.Directory, Cause: "the directory has too many files that the schema might depend on", Cure: cureByAudit}, o.took)
	}
}

func (u *use) noteFetch(c *call, cost Cost, took time.Duration) {
	cost.Provider, cost.Work, cost.Seconds = string(u.provider.source), "validation", took.Seconds()
	if c.method.Kind == protocol.Schema {
		cost.Work = "schema fetch"
	}
	c.span.SetAttributes(reasonKey.String(cost.Reason), text(detailKey, cost.Cause), cureKey.String(cost.Cure))
	u.run.proxy.log.Info("reply not remembered", "provider", cost.Provider, "pid", u.run.id.Pid, "method", c.method.Name,
		"reason", cost.Reason, "detail", cost.Cause, "cure", cost.Cure)
	u.run.proxy.stats.noteAccount(ledger.AccountOf(cost))
}
