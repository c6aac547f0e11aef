package proxy

import (
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
)

// tenancy says who else may use a backend.
type tenancy int

const (
	shared    tenancy = iota // any run with the key, at once
	exclusive                // one run at a time
	private                  // one session, ever
)

// placement is the sort of backend that a session is on. It only ever narrows.
type placement struct {
	width   key.Width
	tenancy tenancy
}

func (p placement) narrowed(by placement) placement {
	return placement{width: max(p.width, by.width), tenancy: max(p.tenancy, by.tenancy)}
}

func (s *session) sharesNothing() bool {
	return s.proxy.config.Share == ShareNone || s.run.log != nil || s.profile.Private || s.profile.Unpooled
}

// firstPlacement follows from the command and the settings alone.
func (s *session) firstPlacement() placement {
	switch {
	case s.sharesNothing():
		return placement{key.Pinned, private}
	case s.profile.TokenLifetime > 0 && !s.run.onlyReads(): // a long apply needs the whole of a token's life
		return placement{key.Pinned, private}
	case s.proxy.config.Share == ShareAll || s.run.onlyReads():
		return placement{key.Portable, shared}
	default:
		return placement{key.Pinned, exclusive}
	}
}

// placementFor returns the least that a call needs, on a session that sits at.
func (s *session) placementFor(c *call, at *seat) placement {
	if c.retried { // if this call caused the crash, it must not fail the others' second attempts
		return placement{key.Portable, exclusive}
	}
	switch kind := c.method.Kind; {
	case kind == protocol.OpenEphemeral && len(s.profile.PrivateTypes) > 0: // it could not move later
		return placement{key.Pinned, private}
	case kind == protocol.StateStore, c.request != nil && len(s.profile.PrivateTypes) > 0 && environ.Matches(s.profile.PrivateTypes, c.typeName()):
		return placement{key.Pinned, private}
	case kind == protocol.OpenEphemeral, kind == protocol.Unknown, kind == protocol.Write && s.proxy.config.Share != ShareAll:
		return placement{key.Pinned, exclusive}
	case at.width == key.Portable && c.needsDirectory(at.in):
		return placement{key.Pinned, shared}
	}
	return placement{key.Portable, shared}
}

// hasherFor keeps the tenancies' backends apart. An apply never gets a backend
// that served a reading command, which may have cached what it read.
func (s *session) hasherFor(t tenancy) key.Hasher {
	switch {
	case t == private:
		return s.hasher.Within(s.id)
	case t == shared:
		return s.hasher
	case s.run.onlyReads():
		return s.hasher.Within("exclusive read")
	default:
		return s.hasher.Within("exclusive write")
	}
}
