package proxy

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/wire"
	"github.com/tfpool/tfpool/tfprotov5"
	"github.com/tfpool/tfpool/tfprotov6"
)

// handle receives every call that reaches the provider's address.
func (pr *provider) handle(stream grpc.ServerStream) error {
	path, _ := grpc.MethodFromServerStream(stream)
	method := methodOf(path)
	if method == nil {
		return handlePluginService(path, stream)
	}
	c := &call{session: sessionOf(stream.Context()), stream: stream, method: method}
	if method.OneRequest() {
		c.request = &forward.Frame{}
		defer c.request.Free()
		if err := stream.RecvMsg(c.request); errors.Is(err, io.EOF) {
			return status.Error(codes.InvalidArgument, "the call has no request")
		} else if err != nil {
			return err
		}
	}
	end := c.observe()
	err := c.report(c.route(path))
	end(err)
	return err
}

func methodOf(path string) *protocol.Method {
	for _, version := range []int{tfprotov5.Version, tfprotov6.Version} {
		if method := protocol.ByVersion(version).Method(path); method != nil {
			return method
		}
	}
	return nil
}

const stdioPath = "/plugin.GRPCStdio/StreamStdio"

// sendLog has the CLI log what tfpool cannot write to its log directly.
func sendLog(lines <-chan []byte, stream grpc.ServerStream) error {
	const channelField, dataField, stderrChannel = 1, 2, 2
	const mostLogged = 1 << 10 // of one message
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case line := <-lines:
			for chunk := range slices.Chunk(line, mostLogged) {
				if err := stream.SendMsg(forward.NewFrame(wire.AppendBytes(wire.AppendVarint(nil, channelField, stderrChannel), dataField, chunk))); err != nil {
					return err
				}
			}
		}
	}
}

// handlePluginService answers for go-plugin. None of it may reach a backend:
// Shutdown would end one that others use.
func handlePluginService(path string, stream grpc.ServerStream) error {
	switch path {
	case "/plugin.GRPCBroker/StartStream", stdioPath:
		if r := sessionOf(stream.Context()).run; r != nil && r.log != nil && path == stdioPath {
			return sendLog(r.log.ForTheCLI(), stream)
		}
		// With no call open, the CLI drops a connection after 30 minutes, and
		// comes back on a new one without Configure.
		<-stream.Context().Done()
		return nil
	case "/plugin.GRPCController/Shutdown":
		return stream.SendMsg(forward.NewFrame(nil))
	}
	return status.Errorf(codes.Unimplemented, "tfpool serves only the provider protocol, not %q", path)
}

// survive is deferred, so that a bug which one run meets does not end the others' applies.
func (p *Proxy) survive(err *error) {
	if recover() != nil {
		p.log.Error("panic in a call", "stack", string(debug.Stack()))
		*err = errInternal
	}
}

func (c *call) route(path string) (err error) {
	defer c.session.proxy.survive(&err)
	s, kind := c.session, c.method.Kind
	switch {
	case s.refusal != nil:
		return s.refusal
	case s.protocol.Method(path) == nil:
		return wrongProtocol(s.provider)
	case kind == protocol.Stop:
		s.stop(c)
		return c.stream.SendMsg(forward.NewFrame(nil))
	}

	c.ctx, c.cancel = context.WithCancelCause(forward.Outgoing(c.stream.Context(), c.stream.Context()))
	defer c.cancel(nil)
	defer s.run.track(c)()
	switch {
	case kind == protocol.Schema || kind == protocol.IdentitySchemas:
		return s.serveSchema(c)
	case kind == protocol.Configure:
		return s.configure(c)
	case s.currentSeat() != nil:
		return s.serveConfigured(c)
	case kind.NeedsConfigure():
		return notConfigured(c.method)
	default:
		return s.serveBlank(c)
	}
}
