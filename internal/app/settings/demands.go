package settings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
)

// Demands are the settings of a caller that decide who shares with whom. A
// daemon that was started with others must not serve it.
type Demands struct {
	// Each is empty unless the user has set it.
	Share            sharing.Share              `json:"share,omitempty"`
	MaxAge           time.Duration              `json:"max_age,omitempty"`
	Profiles         map[reattach.Source]string `json:"profiles,omitempty"`
	IgnoredVariables string                     `json:"ignored_variables,omitempty"`
}

// Demands returns what a daemon must agree to before it serves this caller.
func (s *Settings) Demands() Demands {
	demands := Demands{MaxAge: s.maxAge, IgnoredVariables: s.ignoredVariables.String(), Profiles: map[reattach.Source]string{}}
	if s.Serve.Changed("share") {
		demands.Share = s.Proxy.Share
	}
	for source := range s.written {
		demands.Profiles[source] = s.digestOf(source)
	}
	return demands
}

// Meet returns an error unless these settings agree with a caller's. What the
// caller leaves unset is an operator's to choose, but not that of whoever happened to start the daemon.
func (s *Settings) Meet(demands Demands, byOperator bool) error {
	const cure = `run "tfpool stop" to have it started anew, or use another dir`
	own := s.Demands()
	if byOperator {
		demands.Share, demands.MaxAge, own.Profiles = cmp.Or(demands.Share, own.Share), cmp.Or(demands.MaxAge, own.MaxAge), nil
		demands.IgnoredVariables = cmp.Or(demands.IgnoredVariables, own.IgnoredVariables)
	}
	if cmp.Or(demands.Share, server.DefaultShare) != s.Proxy.Share {
		return fmt.Errorf("the daemon was started with share = %s: %s", s.Proxy.Share, cure)
	}
	if demands.MaxAge != own.MaxAge {
		return fmt.Errorf("the daemon was started with another max-age: %s", cure)
	}
	if demands.IgnoredVariables != own.IgnoredVariables {
		return fmt.Errorf("the daemon was started with other ignored-variables: %s", cure)
	}
	for _, profiles := range []map[reattach.Source]string{demands.Profiles, own.Profiles} {
		for source := range profiles {
			if demands.Profiles[source] != s.digestOf(source) {
				return fmt.Errorf("the daemon was started with other settings for %q: %s", source, cure)
			}
		}
	}
	return nil
}

// digestOf covers what the file's blocks say, and so suits a daemon of another version.
func (s *Settings) digestOf(source reattach.Source) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(s.written[source], "\n"))))
}
