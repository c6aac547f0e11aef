package server

import (
	"net"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/session"
	"github.com/tfpool/tfpool/internal/transport"
)

// connection is a session, and what ends its part in its run.
type connection struct {
	*session.Session
	leave func()
}

func (c connection) Close() {
	c.Session.Close()
	c.leave()
}

// openSession makes a session of a connection to a provider's address. The kernel says whose it is.
func (s *Server) openSession(dialled *provider, conn net.Conn) transport.Handler {
	who, err := caller.PeerOf(conn)
	if err != nil {
		return session.Refuse(s.services, &dialled.Provider, who.Pid, err)
	}
	r, err := s.join(who)
	if err != nil {
		return session.Refuse(s.services, &dialled.Provider, who.Pid, err)
	}
	return connection{r.Open(&dialled.Provider, func() (*session.Use, error) { return s.useOf(r, dialled) }), func() { s.leave(r) }}
}
