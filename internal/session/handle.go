package session

import (
	"errors"
	"io"
	"runtime/debug"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/transport"
	"github.com/tfpool/tfpool/tfprotov5"
	"github.com/tfpool/tfpool/tfprotov6"
)

// Handle receives every call of the session's connection.
func (s *Session) Handle(stream *transport.ServerStream) error {
	method := s.methodOf(stream.Path)
	if method == nil {
		return s.handlePluginService(stream)
	}
	c := &call{session: s, stream: stream, method: method, ctx: stream.Context()}
	if method.OneRequest() {
		var err error
		if c.request, err = stream.Receive(); errors.Is(err, io.EOF) {
			return status.Error(codes.InvalidArgument, "the call has no request")
		} else if err != nil {
			return err
		}
		c.typeName = method.TypeName(c.request)
	}
	end := c.observe()
	err := c.report(s.route(c))
	end(err)
	return err
}

func (s *Session) methodOf(path string) *protocol.Method {
	if method := s.dialled.Protocol.Method(path); method != nil {
		return method
	}
	for _, version := range []int{tfprotov5.Version, tfprotov6.Version} {
		if method := protocol.ByVersion(version).Method(path); method != nil {
			return method
		}
	}
	return nil
}

const stdioPath = "/plugin.GRPCStdio/StreamStdio"

// sendLog has the CLI log what tfpool cannot write to its log directly.
func sendLog(lines <-chan []byte, stream *transport.ServerStream) error {
	const channelField, dataField, stderrChannel = 1, 2, 2
	const mostLogged = 1 << 10 // of one message
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case line := <-lines:
			for chunk := range slices.Chunk(line, mostLogged) {
				if err := stream.Send(protocol.AppendBytes(protocol.AppendVarint(nil, channelField, stderrChannel), dataField, chunk)); err != nil {
					return err
				}
			}
		}
	}
}

// handlePluginService answers for go-plugin. None of it may reach a backend:
// Shutdown would end one that others use.
func (s *Session) handlePluginService(stream *transport.ServerStream) error {
	switch stream.Path {
	case "/plugin.GRPCBroker/StartStream", stdioPath:
		if r := s.run; r != nil && r.Log != nil && stream.Path == stdioPath {
			return sendLog(r.Log.ForTheCLI(), stream)
		}
		// With no call open, the CLI drops a connection after 30 minutes, and
		// comes back on a new one without Configure.
		<-stream.Context().Done()
		return nil
	case "/plugin.GRPCController/Shutdown":
		return stream.SendLast(nil)
	}
	return status.Errorf(codes.Unimplemented, "tfpool serves only the provider protocol, not %q", stream.Path)
}

// Recover is deferred, so that a bug which one run meets does not end the other runs.
func (s *Services) Recover(err *error) {
	if recover() != nil {
		s.Log.Error("panic in a call", "stack", string(debug.Stack()))
		*err = errInternal
	}
}
