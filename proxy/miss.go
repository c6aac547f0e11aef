package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/recent"
)

const (
	rememberedEndings = 4096
	namesListed       = 6
)

// Miss says why a session needed a new backend. It holds names, and no value.
type Miss struct {
	Provider string `json:"provider"`
	// Reason is from a fixed set. Detail is such as "environment: CI_JOB_ID".
	Reason string `json:"reason"`
	Detail string `json:"detail"`
	Cure   string `json:"cure"`
}

const noCure = "none is needed"

var cureOfEnding = map[string]string{
	"idle-timeout":       "raise idle-timeout",
	"max-age":            "raise max-age, if reads and tokens may be that old",
	"max-backend-memory": "raise max-backend-memory",
	"max-memory":         "raise max-memory",
	"room":               "raise max-backends",
	"taken-back":         "raise max-backends and max-memory",
	"retired":            "if that followed a write, and the provider caches no reads, set caches-no-reads",
}

// partsOf is for explaining misses alone: no sharing depends on it.
func (s *session) partsOf(planned *seat) key.Parts {
	config := planned.config
	parts := s.proxy.hasher.Parts(planned.in, config.request, config.method.Config(config.request))
	parts[key.Part{Kind: key.Package}] = s.build.Digest
	parts[key.Part{Kind: key.Command}] = fmt.Sprint(planned.tenancy, planned.tenancy != shared && s.run.onlyReads())
	return parts
}

func (s *session) explainMiss(planned *seat, wanted string, parts key.Parts) Miss {
	if planned.tenancy == private {
		cause, cure := s.whyPrivate()
		return Miss{Reason: "private", Detail: "the session shares nothing: " + cause, Cure: cure}
	}
	var nearest []key.Part
	found := false
	for _, b := range s.proxy.pool.Snapshot().Backends {
		theirs := b.Process.parts.Load()
		if theirs == nil || b.Process.provider.source != s.source {
			continue
		}
		if differences := parts.Differences(*theirs); b.Key == wanted && !b.Retired {
			return Miss{Reason: "busy", Detail: "another run has the backend to itself", Cure: `share = "all", if applies may fail together`}
		} else if b.Key == wanted {
			return Miss{Reason: "ended", Detail: "its backend is retired, and still in use", Cure: noCure}
		} else if len(differences) > 0 && (!found || distance(differences) < distance(nearest)) {
			nearest, found = differences, true
		}
	}
	if ending, ok := s.proxy.endings.Peek(wanted); ok {
		return Miss{Reason: "ended", Detail: "its backend has ended: " + ending, Cure: cmp.Or(cureOfEnding[ending], noCure)}
	}
	if !found {
		return Miss{Reason: "cold", Detail: "no backend of the provider is warm", Cure: noCure}
	}
	return Miss{Reason: nearest[0].Kind, Detail: describe(nearest), Cure: s.cureOf(nearest[0].Kind)}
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
		if listed := len(names[part.Kind]); part.Name != "" && listed <= namesListed {
			names[part.Kind] = append(names[part.Kind], map[bool]string{true: part.Name, false: "and more"}[listed < namesListed])
		}
	}
	for i, kind := range kinds {
		if len(names[kind]) > 0 {
			kinds[i] += ": " + strings.Join(names[kind], ", ")
		}
	}
	return strings.Join(kinds, "; ")
}

func (s *session) cureOf(kind string) string {
	block := fmt.Sprintf("in the settings of provider %q", s.source)
	switch {
	case kind == key.Environment:
		return "if the provider does not need a variable, add it to ignored-variables " + block
	case kind == key.File:
		return "if a file is a token that rotates in place, add what names it to rotating-variables or rotating-attributes " + block
	case kind == key.Directory && !s.profile.Portable:
		return "if the provider reads nothing in the directory unasked, set portable = true " + block
	case kind == key.Command, kind == key.Directory && s.firstPlacement().width == key.Pinned:
		return `share = "all", if applies may share backends`
	case kind == key.Directory:
		return "none: a call, a helper program or the credentials may use the directory"
	}
	return "none: each needs a process of its own"
}

func (s *session) whyPrivate() (cause, cure string) {
	switch {
	case s.run.log != nil:
		return "the run wants provider logs", "unset TF_LOG and TF_LOG_PROVIDER"
	case s.proxy.config.Share == ShareNone:
		return `share is "none"`, `share = "reads"`
	case s.sharesNothing():
		return "the profile says so", "private = false, if the provider keeps nothing of one run"
	}
	return "it names a pipe, or has a setting, type or token that the profile keeps private", "none"
}

func (s *session) noteHit() {
	s.proxy.mu.Lock()
	defer s.proxy.mu.Unlock()
	s.proxy.sessions.Hits++
}

func (s *session) noteMiss(c *call, miss Miss) {
	p := s.proxy
	miss.Provider = string(s.source)
	p.log.Info("miss", "provider", s.source, "pid", s.run.id.Pid, "reason", miss.Reason, "detail", miss.Detail, "cure", miss.Cure)
	c.span.SetAttributes(reasonKey.String(miss.Reason), text(detailKey, miss.Detail), cureKey.String(miss.Cure))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions.Misses[miss.Reason]++
	p.sessions.Reasons = recent.Add(p.sessions.Reasons, miss)
}
