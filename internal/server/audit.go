package server

import (
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/session"
)

// Auditor is told what the providers of an audit do. Its methods are called concurrently.
type Auditor interface {
	// Launcher returns the command line through which to start a provider's program in a context.
	Launcher(source reattach.Source, program string, in *key.Context) ([]string, error)
	// Configuring gives the context of a Configure call. Call end when it has returned.
	Configuring(source reattach.Source, in *key.Context) (end func())
	// Calling does the same with the strings of a call that does not carry the provider block.
	Calling(source reattach.Source, arguments []protocol.String) (end func())
}

// watcher is an Auditor, or stands in for one.
type watcher interface {
	session.Watcher
	Launcher(source reattach.Source, program string, in *key.Context) ([]string, error)
}

type audited struct{ Auditor }

func (a audited) Calling(source reattach.Source, arguments func() []protocol.String) func() {
	return a.Auditor.Calling(source, arguments())
}

type unwatched struct{}

func (unwatched) Launcher(reattach.Source, string, *key.Context) ([]string, error) { return nil, nil }
func (unwatched) Configuring(reattach.Source, *key.Context) func()                 { return func() {} }
func (unwatched) Calling(reattach.Source, func() []protocol.String) func()         { return func() {} }
