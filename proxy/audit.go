package proxy

import (
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
)

// Auditor is told what a proxy from NewAudited does. Its methods are called concurrently.
type Auditor interface {
	// Launcher returns the command line through which to start a provider's program in a context.
	Launcher(source reattach.Source, program string, in *key.Context) ([]string, error)
	// Configuring gives the context of a Configure call. Call end when it has returned.
	Configuring(source reattach.Source, in *key.Context) (end func())
	// Calling does the same with the strings of a call that does not carry the provider block.
	Calling(source reattach.Source, arguments []protocol.String) (end func())
}

// NewAudited is NewOwn for "tfpool audit". It uses no cache, so that each provider does all its work again.
func NewAudited(config Config, auditor Auditor) (*Proxy, error) {
	config.CacheDir = ""
	p, err := NewOwn(config, func() {}, false)
	if err == nil {
		p.auditor = auditor
	}
	return p, err
}
