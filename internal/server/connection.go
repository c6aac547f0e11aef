package server

import (
	"context"
	"errors"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/session"
)

// peerCredentials asks the kernel who connected, and leaves the connection in plaintext.
type peerCredentials struct{}

type peerInfo struct{ caller.Peer }

func (peerInfo) AuthType() string { return "peercred" }

func (peerCredentials) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	who, err := caller.PeerOf(conn)
	return conn, peerInfo{who}, err
}

func (peerCredentials) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.New("peer credentials are for servers")
}

func (peerCredentials) Info() credentials.ProtocolInfo            { return credentials.ProtocolInfo{} }
func (c peerCredentials) Clone() credentials.TransportCredentials { return c }
func (peerCredentials) OverrideServerName(string) error           { return nil }

// connections makes a session of each gRPC connection.
type connections struct {
	server  *Server
	dialled *provider
}

// connection is a session, and what ends its part in its run.
type connection struct {
	*session.Session
	leave func()
}

type connectionKey struct{}

func connectionOf(ctx context.Context) connection {
	c, _ := ctx.Value(connectionKey{}).(connection)
	return c
}

// handle receives every call that reaches a provider's address.
func handle(stream grpc.ServerStream) error { return connectionOf(stream.Context()).Handle(stream) }

func (c connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	who := peerInfo{caller.Peer{UID: -1}} // refused, should the handshake have left nothing
	if from, ok := peer.FromContext(ctx); ok {
		if info, ok := from.AuthInfo.(peerInfo); ok {
			who = info
		}
	}
	s := c.server
	r, err := s.join(who.Peer)
	if err != nil {
		return context.WithValue(ctx, connectionKey{}, connection{session.Refuse(s.services, &c.dialled.Provider, who.Pid, err), func() {}})
	}
	opened := r.Open(&c.dialled.Provider, func() (*session.Use, error) { return s.useOf(r, c.dialled) })
	return context.WithValue(ctx, connectionKey{}, connection{opened, func() { s.leave(r) }})
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		connectionOf(ctx).Close()
		connectionOf(ctx).leave()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}
