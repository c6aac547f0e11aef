package server

import (
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
)

// profileOf returns the profile to serve a provider with. It is given, if that is not nil.
func (s *Server) profileOf(source reattach.Source, given *profile.Profile) *profile.Profile {
	chosen := profile.Builtin(source)
	if given != nil {
		chosen = *given
	} else if s.config.Profiles != nil {
		chosen = s.config.Profiles(string(source))
	}
	complete, skipped := profile.Complete(source, chosen)
	for _, entry := range skipped {
		if _, warned := s.warned.LoadOrStore(string(source)+" "+entry, true); !warned {
			s.log.Warn("skipping an entry of ignored-variables: without that variable the provider could act as someone else",
				"provider", source, "entry", entry)
		}
	}
	return &complete
}

// profileFor is profileOf, except that a provider which was given to Add has the profile that it got there.
func (s *Server) profileFor(source reattach.Source) *profile.Profile {
	for _, served := range s.served() {
		if served.named != nil && served.Source == source {
			return served.Profile
		}
	}
	return s.profileOf(source, nil)
}
