// Package reattach writes and reads the value of TF_REATTACH_PROVIDERS.
package reattach

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// Variable tells the CLI to use running providers.
const Variable = "TF_REATTACH_PROVIDERS"

// Each CLI's default registry. An entry for one host does not match a provider from the other.
const (
	TerraformHost = "registry.terraform.io"
	OpenTofuHost  = "registry.opentofu.org"
)

var publicHosts = []string{TerraformHost, OpenTofuHost}

// Entry tells the CLI where one provider listens.
type Entry struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test must be true, or the CLI shuts the server down and kills Pid.
	Test bool
	Addr struct{ Network, String string }
	// ForOneRun marks an entry that suits only the workspace it was made for. The CLI ignores it.
	ForOneRun bool `json:"TfpoolRun,omitempty"`
}

// NewEntry returns the entry for a socket.
func NewEntry(protocol, pid int, socket string) Entry {
	entry := Entry{Protocol: "grpc", ProtocolVersion: protocol, Pid: pid, Test: true}
	entry.Addr.Network, entry.Addr.String = "unix", socket
	return entry
}

// Unserved returns an entry for a run that will not dial it. The CLI then neither hashes nor
// installs the provider. No process can have its Pid, so a dial can only fail, and harms nothing.
func Unserved() Entry {
	entry := NewEntry(5, math.MaxInt32, os.DevNull)
	entry.ForOneRun = true
	return entry
}

// Entries are keyed by source address.
type Entries map[string]Entry

// Parse decodes a value of Variable. It returns nil for a malformed one, which the CLI
// will report itself.
func Parse(value string) Entries {
	var entries Entries
	if json.Unmarshal([]byte(value), &entries) != nil {
		return nil
	}
	return entries
}

// Cover reports whether the CLI might use one of the entries for a full source address. An
// entry with no host matches either public registry.
func (e Entries) Cover(address string) bool {
	wanted, _ := ParseSource(address)
	for written := range e {
		source, _ := ParseSource(written)
		if strings.EqualFold(written, address) || strings.Count(written, "/") < 2 && source == wanted {
			return true
		}
	}
	return false
}

// Besides returns those of others that e does not cover.
func (e Entries) Besides(others Entries) Entries {
	others = maps.Clone(others)
	maps.DeleteFunc(others, func(address string, _ Entry) bool { return e.Cover(address) })
	return others
}

// Rewrite removes from value the entries that drop matches, and adds those in extra. Other
// entries are kept as they are. A malformed value is returned unchanged.
func Rewrite(value string, drop func(Entry) bool, extra string) string {
	raw, parsed := map[string]json.RawMessage{}, Parse(value)
	if value != "" && (parsed == nil || json.Unmarshal([]byte(value), &raw) != nil) {
		return value
	}
	maps.DeleteFunc(raw, func(address string, _ json.RawMessage) bool { return drop(parsed[address]) })
	if len(raw) == len(parsed) && len(Parse(extra)) == 0 {
		return value
	}
	_ = json.Unmarshal([]byte(extra), &raw)
	if len(raw) == 0 {
		return ""
	}
	merged, _ := json.Marshal(raw) // all of it was valid JSON
	return string(merged)
}

// Add stores entry under each full address of source.
func (e Entries) Add(source Source, entry Entry) {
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
