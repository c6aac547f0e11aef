package proxy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/binary"
	"github.com/tfpool/tfpool/internal/forward"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/process"
)

// backend is one provider process in the pool.
type backend struct {
	*process.Process
	provider *provider
	build    *binary.Build
	width    key.Width

	// schemaTurn keeps schema calls apart, since old SDKs build their tables in them.
	schemaTurn turn
	primed     atomic.Bool
	// configured is the reply to the backend's one Configure, or nil while it is blank.
	configured atomic.Pointer[forward.Reply]
}

// fault is an error that another process might not repeat.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// starter returns the function that launches a backend in a context.
func (s *session) starter(in *key.Context) func(context.Context) (*backend, error) {
	pr, build, spec, width := s.provider, s.build, in.Spec(s.binary.Path), in.Width
	spec.FreezeTimeout = pr.proxy.config.FreezeTimeout
	return func(ctx context.Context) (*backend, error) {
		started, err := process.Start(ctx, pr.proxy.dir, spec)
		if err != nil {
			return nil, fault{startFailed(pr, err)}
		}
		// Checked afterwards, because a running program cannot be changed.
		if current, _ := pr.binary.Current(); current != build || started.Protocol != pr.protocol.Version {
			started.Close()
			return nil, replaced(pr)
		}
		pr.proxy.log.Info("backend started", "provider", pr.source, "pid", started.Pid(), "width", width)
		return &backend{Process: started, provider: pr, build: build, width: width, schemaTurn: newTurn()}, nil
	}
}

func (b *backend) fetchSchema(ctx context.Context, request *forward.Frame) (*forward.Reply, error) {
	if err := b.schemaTurn.take(ctx); err != nil {
		return nil, err
	}
	defer b.schemaTurn.yield()
	return b.fetchSchemaInTurn(ctx, request)
}

func (b *backend) fetchSchemaInTurn(ctx context.Context, request *forward.Frame) (*forward.Reply, error) {
	method := b.provider.protocol.SchemaMethod()
	reply, err := forward.Unary(ctx, b.Conn, method.Path, request)
	if err == nil {
		b.build.NoteSchemaOptional(method.SchemaOptional(reply.Bytes()))
		b.primed.Store(true)
	}
	return reply, err
}

// prime makes the schema call that the CLI would have made, where the provider needs it.
func (b *backend) prime(ctx context.Context) error {
	if b.primed.Load() || !b.build.NeedsSchemaCall() {
		return nil
	}
	if err := b.schemaTurn.take(ctx); err != nil {
		return err
	}
	defer b.schemaTurn.yield()
	if b.primed.Load() {
		return nil
	}
	reply, err := b.fetchSchemaInTurn(ctx, forward.NewFrame(nil))
	reply.Free()
	return err
}

// exitNotice is how long after a broken connection an exit is still taken for its cause.
const exitNotice = time.Second

// explain replaces a transport error by its cause, where tfpool knows it.
func (b *backend) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return errInterrupted
	}
	if status.Code(err) != codes.Unavailable {
		return err
	}
	select {
	case <-b.Done():
		return fault{crashed(b)}
	case <-time.After(exitNotice):
		return err
	}
}
