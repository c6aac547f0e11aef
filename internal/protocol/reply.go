package protocol

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const severityError = 1

// Diagnostic is an error in the form that the CLI shows to its user.
type Diagnostic struct {
	Summary string
	Detail  string
}

func (d *Diagnostic) Error() string { return d.Summary + ": " + d.Detail }

// Failure encodes a reply that carries d and nothing else. It returns nil if
// the method's reply has no place for an error.
func (m *Method) Failure(d *Diagnostic) []byte {
	if m.rpc == nil {
		return nil
	}
	return failure(m.rpc.Output(), d)
}

func failure(reply protoreflect.MessageDescriptor, d *Diagnostic) []byte {
	if field := fieldOfType(reply, "Diagnostic"); field != nil {
		msg := AppendVarint(nil, number(field.Message(), "severity"), severityError)
		msg = AppendBytes(msg, number(field.Message(), "summary"), validText(d.Summary))
		msg = AppendBytes(msg, number(field.Message(), "detail"), validText(d.Detail))
		return AppendBytes(nil, field.Number(), msg)
	}
	if field := fieldOfType(reply, "FunctionError"); field != nil {
		return AppendBytes(nil, field.Number(), AppendBytes(nil, number(field.Message(), "text"), validText(d.Error())))
	}
	if field := fieldOfType(reply, "Completed"); field != nil {
		return AppendBytes(nil, field.Number(), failure(field.Message(), d))
	}
	return nil
}

// validText keeps a file name with stray bytes from making a reply undecodable.
func validText(s string) []byte { return []byte(strings.ToValidUTF8(s, "\uFFFD")) }

// FirstError returns the first error among a unary reply's diagnostics, or
// nil. A reply that cannot be read counts as an error.
func (m *Method) FirstError(reply []byte) *Diagnostic {
	diagnostics := m.fields().diagnostics
	if diagnostics == 0 {
		return nil
	}
	var first *Diagnostic
	err := WalkFields(reply, func(f Field) {
		if first != nil || f.Number != diagnostics {
			return
		}
		if of := m.rpc.Output().Fields().ByNumber(diagnostics).Message(); get(f.Bytes, of, "severity").Varint == severityError {
			first = &Diagnostic{Summary: string(get(f.Bytes, of, "summary").Bytes), Detail: string(get(f.Bytes, of, "detail").Bytes)}
		}
	})
	if err != nil {
		return &Diagnostic{Summary: "The provider's reply cannot be read", Detail: err.Error()}
	}
	return first
}

// HasDiagnostics reports whether a unary reply has an error or a warning. Either may quote
// a configuration value.
func (m *Method) HasDiagnostics(reply []byte) bool {
	return LastField(reply, m.fields().diagnostics).Raw != nil
}

// ReportsError reports whether a reply, or one event of a stream, tells the CLI of an error.
func (m *Method) ReportsError(reply []byte) bool {
	return m.rpc != nil && reportsError(m.rpc.Output(), reply)
}

func reportsError(descriptor protoreflect.MessageDescriptor, msg []byte) (found bool) {
	_ = WalkFields(msg, func(f Field) {
		field := descriptor.Fields().ByNumber(f.Number)
		if found || field == nil || field.Message() == nil {
			return
		}
		switch field.Message().Name() {
		case "Diagnostic":
			found = get(f.Bytes, field.Message(), "severity").Varint == severityError
		case "FunctionError":
			found = true
		case "Completed":
			found = reportsError(field.Message(), f.Bytes)
		}
	})
	return found
}

// ReportsGone reports whether a reply says that the object which was asked for does not exist.
func (m *Method) ReportsGone(reply []byte) bool {
	switch m.Name {
	case "ReadResource":
		const msgpackNil = "\xc0"
		of := m.fields()
		state := LastField(reply, of.newState).Bytes
		asMsgpack, asJSON := LastField(state, of.msgpack).Bytes, LastField(state, of.json).Bytes
		return len(asMsgpack)+len(asJSON) == 0 || string(asMsgpack) == msgpackNil || string(asJSON) == "null"
	case "ImportResourceState":
		return get(reply, m.rpc.Output(), "imported_resources").Raw == nil
	}
	return false
}

// WithoutPreparedConfig removes prepared_config from a reply. Providers fill that field
// with defaults from their environment, which may be secrets.
func (m *Method) WithoutPreparedConfig(reply []byte) (rest []byte) {
	field := m.rpc.Output().Fields().ByName("prepared_config")
	if field == nil {
		return reply
	}
	_ = WalkFields(reply, func(f Field) {
		if f.Number != field.Number() {
			rest = append(rest, f.Raw...)
		}
	})
	return rest
}

// WithPreparedConfig sets a reply's prepared_config to the request's provider block, which
// is the value that the CLI uses afterwards anyway.
func (m *Method) WithPreparedConfig(reply, request []byte) []byte {
	if field := m.rpc.Output().Fields().ByName("prepared_config"); field != nil && m.Config(request) != nil {
		return append(AppendBytes(nil, field.Number(), m.Config(request)), reply...)
	}
	return reply
}

// SchemaOptional reports whether a schema reply says that the provider works
// without having been asked for its schema.
func (m *Method) SchemaOptional(reply []byte) bool {
	field := fieldOfType(m.rpc.Output(), "ServerCapabilities")
	return get(LastField(reply, field.Number()).Bytes, field.Message(), "get_provider_schema_optional").Varint != 0
}

var blockOfSection = map[protoreflect.Name]string{
	"resource_schemas":           "resource",
	"identity_schemas":           "resource",
	"data_source_schemas":        "data",
	"ephemeral_resource_schemas": "ephemeral",
	"list_resource_schemas":      "list",
	"action_schemas":             "action",
}

// TypeSections maps each field of a schema reply that is keyed by type to the
// block that declares such types, such as "resource" or "data".
func (m *Method) TypeSections() map[protoreflect.FieldNumber]string {
	sections := map[protoreflect.FieldNumber]string{}
	for name, block := range blockOfSection {
		if field := m.rpc.Output().Fields().ByName(name); field != nil {
			sections[field.Number()] = block
		}
	}
	return sections
}

func fieldOfType(descriptor protoreflect.MessageDescriptor, name protoreflect.Name) protoreflect.FieldDescriptor {
	for i := range descriptor.Fields().Len() {
		if field := descriptor.Fields().Get(i); field.Message() != nil && field.Message().Name() == name {
			return field
		}
	}
	return nil
}
