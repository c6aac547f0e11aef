// Package protocol holds what the two versions of the provider protocol have
// in common. Field numbers come from terraform-plugin-go's descriptors.
package protocol

import (
	"fmt"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Kind says how a method may be routed.
type Kind int

// The order matters, because ranges are compared: the kinds from Schema to Read are safe
// to repeat, and those from Read to StateStore need Configure.
const (
	// Unknown is a method newer than tfpool. It may write and may keep state.
	Unknown Kind = iota
	// Schema and IdentitySchemas never depend on configuration.
	Schema
	IdentitySchemas
	// ValidateProvider carries the provider's configuration.
	ValidateProvider
	// Validate may be called before Configure, and its reply can then be cached.
	Validate
	// Anytime may be called before Configure, and its reply is never cached.
	Anytime
	Configure
	Read
	Write
	// OpenEphemeral starts per-process state, and CloseEphemeral ends it.
	OpenEphemeral
	RenewEphemeral
	CloseEphemeral
	// StateStore calls use the configured state store, of which a process has only one.
	StateStore
	Stop
)

// NeedsConfigure reports whether only a configured provider can answer.
func (k Kind) NeedsConfigure() bool {
	return k >= Read && k <= StateStore
}

// Writes reports whether a call may change something outside the provider.
func (k Kind) Writes() bool {
	return k == Write || k == StateStore || k == Unknown
}

// OpensState reports whether a call may leave state in the process that later calls need.
func (k Kind) OpensState() bool {
	return k == OpenEphemeral || k == StateStore || k == Unknown
}

// sameInBoth lists the methods that both versions call by one name.
var sameInBoth = map[string]Kind{
	"GetMetadata":       Anytime,
	"GetFunctions":      Anytime,
	"CallFunction":      Anytime,
	"MoveResourceState": Anytime,
	// OpenTofu sends these two with no Configure for a mocked provider.
	"UpgradeResourceState":    Anytime,
	"UpgradeResourceIdentity": Anytime,

	"GetResourceIdentitySchemas":      IdentitySchemas,
	"ValidateEphemeralResourceConfig": Validate,
	"ValidateListResourceConfig":      Validate,
	"ValidateActionConfig":            Validate,
	"ReadResource":                    Read,
	"PlanResourceChange":              Read,
	"ImportResourceState":             Read,
	"ReadDataSource":                  Read,
	"GenerateResourceConfig":          Read,
	"ListResource":                    Read,
	"PlanAction":                      Read,
	"ApplyResourceChange":             Write,
	"InvokeAction":                    Write,
	"OpenEphemeralResource":           OpenEphemeral,
	"RenewEphemeralResource":          RenewEphemeral,
	"CloseEphemeralResource":          CloseEphemeral,
}

// Protocol is one major version of the provider protocol.
type Protocol struct {
	Version int
	prefix  string
	methods map[string]*Method
	byKind  map[Kind]*Method
}

// registered is written only while packages initialise.
var registered = map[int]func() *Protocol{}

// Register adds a version, given its service and the kinds of the methods that
// only it has. Descriptors are read on first use, to keep start-up short.
func Register(version int, service string, own map[string]Kind) {
	registered[version] = sync.OnceValue(func() *Protocol { return describe(version, service, own) })
}

// ByVersion returns a registered version.
func ByVersion(version int) *Protocol { return registered[version]() }

func describe(version int, service string, own map[string]Kind) *Protocol {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service))
	descriptor, ok := found.(protoreflect.ServiceDescriptor)
	if !ok {
		panic(fmt.Sprintf("service %s is not registered: %v", service, err))
	}
	p := &Protocol{Version: version, prefix: "/" + service + "/", methods: map[string]*Method{}, byKind: map[Kind]*Method{}}
	for i := range descriptor.Methods().Len() {
		rpc := descriptor.Methods().Get(i)
		name := string(rpc.Name())
		kind, ok := own[name]
		if !ok {
			kind = sameInBoth[name]
		}
		method := &Method{Protocol: p, Name: name, Path: p.prefix + name, Kind: kind, rpc: rpc}
		method.fields = sync.OnceValue(func() *fields { return fieldsOf(rpc) })
		p.methods[name], p.byKind[kind] = method, method
	}
	return p
}

// Method looks up a gRPC path. It returns nil for another service's path.
func (p *Protocol) Method(path string) *Method {
	name, ok := strings.CutPrefix(path, p.prefix)
	if !ok {
		return nil
	}
	if method := p.methods[name]; method != nil {
		return method
	}
	return &Method{Protocol: p, Name: name, Path: path}
}

// MethodOf returns the method of a kind. Use it only for kinds with exactly one method.
func (p *Protocol) MethodOf(kind Kind) *Method { return p.byKind[kind] }

// Method is one RPC of the Provider service.
type Method struct {
	Protocol *Protocol
	Name     string
	Path     string
	Kind     Kind
	rpc      protoreflect.MethodDescriptor // nil if no descriptor has the method
	fields   func() *fields
}

// Known reports whether the method is in the descriptors.
func (m *Method) Known() bool { return m.rpc != nil }

// OneRequest reports whether a call is known to send exactly one message.
func (m *Method) OneRequest() bool { return m.rpc != nil && !m.rpc.IsStreamingClient() }

// Unary reports whether a call is known to be one message each way.
func (m *Method) Unary() bool { return m.OneRequest() && !m.rpc.IsStreamingServer() }

// Repeatable reports whether a call may be made a second time, on another process.
func (m *Method) Repeatable() bool { return m.Unary() && m.Kind >= Schema && m.Kind <= Read }
