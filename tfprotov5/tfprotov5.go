// Package tfprotov5 describes version 5 of the provider protocol to the proxy.
package tfprotov5

import (
	_ "github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server" // registers the descriptors

	"github.com/tfpool/tfpool/internal/protocol"
)

const (
	// Version is the protocol's number in a handshake and a reattach entry.
	Version = 5
	// Service is the gRPC service that providers implement.
	Service = "tfplugin5.Provider"
)

func init() {
	protocol.Register(Version, Service, map[string]protocol.Kind{
		"GetSchema":                  protocol.Schema,
		"PrepareProviderConfig":      protocol.ValidateProvider,
		"ValidateResourceTypeConfig": protocol.Validate,
		"ValidateDataSourceConfig":   protocol.Validate,
		"Configure":                  protocol.Configure,
		"Stop":                       protocol.Stop,
	})
}
