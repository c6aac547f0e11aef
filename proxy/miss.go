package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
)

// namesListed is the most variables or files that one miss names.
const namesListed = 6

// Miss says why a session needed a new backend. It holds names, and no value.
type Miss struct {
	Provider string `json:"provider"`
	// Reason is from a fixed set. Detail is such as "environment: BUILD_ID".
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	Cure   string `json:"cure"`
}

const noCure = "none is needed"

var cureOfEnding = map[string]string{
	"idle-timeout":       "raise idle-timeout",
	"max-backend-memory": "raise max-backend-memory",
	"max-memory":         "raise max-memory",
	"room":               "raise max-backends",
	"taken-back":         "raise max-backends and max-memory",
}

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
	miss := Miss{Reason: "private", Detail: "a private backend: " + string(at.Reason), Cure: cmp.Or(cureOfPrivate[at.Reason], noCure)}
	if at.Mode == sharing.Shared {
		wanted := &explainedKey{hash, p.hasher.Parts(at.in, at.config.request, at.config.block())}
		wanted.parts[key.Part{Kind: key.Package}] = u.build.ID
		miss = u.explainMiss(wanted)
		b.key.Store(wanted)
		p.log.Info("miss", "provider", source, "pid", u.run.id.Pid, "reason", miss.Reason, "detail", miss.Detail, "cure", miss.Cure)
	}
	miss.Provider = string(source)
	c.span.SetAttributes(reasonKey.String(miss.Reason), text(detailKey, miss.Detail), cureKey.String(miss.Cure))
	p.stats.noteMiss(miss)
}

func (p *Proxy) noteDecision(source reattach.Source, pid int, d sharing.Decision) {
	p.stats.noteDecision(source, d)
	p.log.Info("sharing", "provider", source, "pid", pid, "sharing", d.Mode, "reason", d.Reason)
}

var cureOfPrivate = map[sharing.Reason]string{
	sharing.WantsLog:   "unset TF_LOG and TF_LOG_PROVIDER",
	sharing.NotVouched: "if it logs in only by its block, its variables and the files that they name, give it a provider block in the settings",
}

// explainMiss compares a key with those of the warm backends, and names the smallest difference.
func (u *use) explainMiss(wanted *explainedKey) Miss {
	var nearest []key.Part
	for _, b := range u.run.proxy.pool.Snapshot().Backends {
		theirs := b.Process.key.Load()
		if theirs == nil || b.Process.provider.source != u.provider.source {
			continue
		}
		if theirs.hash == wanted.hash {
			return Miss{Reason: "ended", Detail: "its backend is retired, and still in use", Cure: noCure}
		}
		if differences := wanted.parts.Differences(theirs.parts); len(differences) > 0 && (nearest == nil || distance(differences) < distance(nearest)) {
			nearest = differences
		}
	}
	if ending, ok := u.run.proxy.stats.endingOf(wanted.hash); ok {
		return Miss{Reason: "ended", Detail: "its backend has ended: " + ending, Cure: cmp.Or(cureOfEnding[ending], noCure)}
	}
	if nearest == nil {
		return Miss{Reason: "cold", Detail: "no backend of the provider is warm", Cure: noCure}
	}
	return Miss{Reason: nearest[0].Kind, Detail: describe(nearest), Cure: u.cureOf(nearest)}
}

// distance takes a backend with the same provider block for the nearest.
func distance(differences []key.Part) int {
	if kind := differences[0].Kind; kind == key.Package || kind == key.Block {
		return 1000 + len(differences)
	}
	return len(differences)
}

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

// cureOf never advises anything that could change whom the provider acts as.
func (u *use) cureOf(differences []key.Part) string {
	profile, block := u.provider.profile, fmt.Sprintf("in the settings of provider %q", u.provider.source)
	isCredential := func(part key.Part) bool { return part.Kind == key.Environment && profile.IsCredential(part.Name) }
	switch kind := differences[0].Kind; {
	case kind == key.Environment && !slices.ContainsFunc(differences, isCredential):
		return "if a variable is no credential, and the provider never reads it, add it to ignored-variables " + block
	case kind == key.Directory && !profile.Portable:
		return "if the provider reads nothing in the directory unless a call names it, set portable = true " + block
	case kind == key.Directory:
		return "none: a call or the credentials may use the directory"
	}
	return "none: each needs a process of its own"
}
