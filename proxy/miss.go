package proxy

import (
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
)

// namesListed is the most variables or files that one miss names.
const namesListed = 6

// Miss says why a session needed a new backend that it could have done without. It holds names, and no value.
type Miss struct {
	Provider string `json:"provider"`
	// Reason is from a fixed set. Detail is such as "environment: BUILD_ID".
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	Cure   string `json:"cure"`
}

// newBackendReasons are the values of Miss.Reason.
var newBackendReasons = []string{"private", "cold", "ended", key.Package, key.Block, key.File, key.Environment, key.Directory, key.CLI}

// explainedKey is a shared backend's key, and what went into it.
type explainedKey struct {
	hash  string
	parts key.Parts
}

// noteAssignment tells status, the log and the span what a session got, and why.
func (u *use) noteAssignment(c *call, at *assignment, hash string) {
	p, source, b := u.run.proxy, u.provider.source, at.lease.Process()
	p.noteDecision(source, u.run.id.Pid, at.Decision)
	c.session.span.SetAttributes(sharingKey.String(string(at.Mode)), sharingReasonKey.String(string(at.Reason)))
	c.span.SetAttributes(sharingKey.String(string(at.Mode)), sharingReasonKey.String(string(at.Reason)))
	b.reason.CompareAndSwap(nil, &at.Reason)
	if at.lease.Reused() {
		p.stats.noteHit()
		return
	}
	miss := Miss{Reason: "private", Detail: "a private backend: " + string(at.Reason), Cure: u.cureOfPrivate(at.Reason)}
	if at.Mode == sharing.Shared {
		wanted := &explainedKey{hash, p.hasher.Parts(at.in, at.config.request, at.config.block())}
		wanted.parts[key.Part{Kind: key.Package}] = u.build.ID
		miss = u.explainNewBackend(wanted, at.in.Width)
		b.key.Store(wanted)
		message := "miss"
		if miss.Cure == "" {
			message = "new backend"
		}
		p.log.Info(message, "provider", source, "pid", u.run.id.Pid, "reason", miss.Reason, "detail", miss.Detail, "cure", miss.Cure)
	}
	miss.Provider = string(source)
	c.span.SetAttributes(reasonKey.String(miss.Reason), text(detailKey, miss.Detail), cureKey.String(miss.Cure))
	cost := Cost{Provider: miss.Provider, Work: "new process", Reason: miss.Reason, Cause: miss.Detail, Cure: miss.Cure, Seconds: time.Duration(b.cost.Load()).Seconds()}
	if slices.Contains(key.Kinds, miss.Reason) {
		cost.Cause = differsPrefix + miss.Detail
	}
	p.stats.noteNewBackend(miss, cost)
}

func (p *Proxy) noteDecision(source reattach.Source, pid int, d sharing.Decision) {
	p.stats.noteDecision(source, d)
	p.log.Info("sharing", "provider", source, "pid", pid, "sharing", d.Mode, "reason", d.Reason)
}

// explainNewBackend compares a key with those of the warm backends, and names the smallest
// difference. If the result has no cure, it is expected work and no miss.
func (u *use) explainNewBackend(wanted *explainedKey, width key.Width) Miss {
	var nearest []key.Part
	for _, b := range u.run.proxy.pool.Snapshot().Backends {
		theirs := b.Process.key.Load()
		if theirs == nil || b.Process.provider.source != u.provider.source {
			continue
		}
		if theirs.hash == wanted.hash {
			return Miss{Reason: "ended", Detail: "its backend is retired, and still in use"}
		}
		if differences := wanted.parts.Differences(theirs.parts); len(differences) > 0 && (nearest == nil || distance(differences) < distance(nearest)) {
			nearest = differences
		}
	}
	if ending, ok := u.run.proxy.stats.endingOf(wanted.hash); ok {
		return Miss{Reason: "ended", Detail: "its backend has ended: " + ending, Cure: cureOfEnding(ending, width)}
	}
	if nearest == nil {
		return Miss{Reason: "cold", Detail: "no backend of the provider is warm"}
	}
	return Miss{Reason: nearest[0].Kind, Detail: describe(nearest), Cure: u.cureOfDifferences(nearest)}
}

// distance takes a backend with the same provider block for the nearest.
func distance(differences []key.Part) int {
	if kind := differences[0].Kind; kind == key.Package || kind == key.Block {
		return 1000 + len(differences)
	}
	return len(differences)
}

const differsPrefix = "it differs from an earlier run in "

func differsIn(differences []key.Part) string { return differsPrefix + describe(differences) }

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
