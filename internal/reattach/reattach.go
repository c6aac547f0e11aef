// Package reattach writes and reads the value of TF_REATTACH_PROVIDERS.
package reattach

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// Variable tells the CLI to use running providers.
const Variable = "TF_REATTACH_PROVIDERS"

// publicHosts are each CLI's default registry. Neither CLI takes one for the other.
var publicHosts = []string{"registry.terraform.io", "registry.opentofu.org"}

// Entry tells the CLI where one provider listens.
type Entry struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test must be true, or the CLI shuts the server down and kills Pid.
	Test bool
	Addr struct{ Network, String string }
}

// Entries are keyed by source address.
type Entries map[string]Entry

// Parse reads a value. The CLI refuses a malformed one itself, so it yields nothing.
func Parse(value string) Entries {
	var entries Entries
	if json.Unmarshal([]byte(value), &entries) != nil {
		return nil
	}
	return entries
}

// Add points every full address of a Source at a socket.
func (e Entries) Add(source Source, protocol, pid int, socket string) {
	entry := Entry{Protocol: "grpc", ProtocolVersion: protocol, Pid: pid, Test: true}
	entry.Addr.Network, entry.Addr.String = "unix", socket
	for _, address := range source.Addresses() {
		e[address] = entry
	}
}

func (e Entries) String() string {
	value, _ := json.Marshal(e) // strings, numbers and booleans always encode
	return string(value)
}

// Source is a provider's address in its shortest form: "hashicorp/aws" for
// either public registry, and with the host for any other.
type Source string

// ParseSource accepts an address as required_providers does.
func ParseSource(address string) (Source, error) {
	provider, err := tfaddr.ParseProviderSource(address)
	if parseErr, ok := errors.AsType[*tfaddr.ParserError](err); ok {
		err = errors.New(strings.ToLower(parseErr.Summary))
	}
	if err == nil && (provider.IsBuiltIn() || provider.IsLegacy()) {
		err = errors.New("not a provider that the CLI launches")
	}
	if err != nil {
		return "", fmt.Errorf("source address %q: %w: write it as in required_providers, such as hashicorp/aws", address, err)
	}
	if !provider.HasKnownNamespace() {
		provider.Namespace = "hashicorp"
	}
	source := provider.String()
	for _, host := range publicHosts {
		source = strings.TrimPrefix(source, host+"/")
	}
	return Source(source), nil
}

// Addresses returns the full addresses under which the CLIs look the provider up.
func (s Source) Addresses() (addresses []string) {
	if strings.Count(string(s), "/") == 2 {
		return []string{string(s)}
	}
	for _, host := range publicHosts {
		addresses = append(addresses, host+"/"+string(s))
	}
	return addresses
}
