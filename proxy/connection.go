package proxy

import (
	"context"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"

	"github.com/tfpool/tfpool/internal/caller"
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
type connections struct{ provider *provider }

type sessionKey struct{}

func sessionOf(ctx context.Context) *session {
	s, _ := ctx.Value(sessionKey{}).(*session)
	return s
}

func (c connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	who := peerInfo{caller.Peer{UID: -1}} // refused, should the handshake have left nothing
	if from, ok := peer.FromContext(ctx); ok {
		if info, ok := from.AuthInfo.(peerInfo); ok {
			who = info
		}
	}
	return context.WithValue(ctx, sessionKey{}, openSession(c.provider, who.Peer))
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		sessionOf(ctx).close()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connections) HandleRPC(context.Context, stats.RPCStats)                       {}
