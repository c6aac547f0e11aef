// Package tfprotov6 describes version 6 of the provider protocol to the proxy.
package tfprotov6

import (
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server" // registers the descriptors

	"github.com/tfpool/tfpool/internal/protocol"
)

const (
	// Version is the protocol's number in a handshake and a reattach entry.
	Version = 6
	// Service is the gRPC service that providers implement.
	Service = "tfplugin6.Provider"
)

func init() {
	protocol.Register(Version, Service, map[string]protocol.Kind{
		"GetProviderSchema":          protocol.Schema,
		"ValidateProviderConfig":     protocol.ValidateProvider,
		"ValidateResourceConfig":     protocol.Validate,
		"ValidateDataResourceConfig": protocol.Validate,
		"ValidateStateStoreConfig":   protocol.Validate,
		"ConfigureProvider":          protocol.Configure,
		"ConfigureStateStore":        protocol.StateStore,
		"ReadStateBytes":             protocol.StateStore,
		"WriteStateBytes":            protocol.StateStore,
		"LockState":                  protocol.StateStore,
		"UnlockState":                protocol.StateStore,
		"GetStates":                  protocol.StateStore,
		"DeleteState":                protocol.StateStore,
		"StopProvider":               protocol.Stop,
	})
}
