package protocol

import (
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// TypeName returns the resource, data source or action type that a request
// names, or "".
func (m *Method) TypeName(request []byte) string {
	for _, name := range []protoreflect.Name{"type_name", "target_type_name", "action_type"} {
		if field := m.rpc.Input().Fields().ByName(name); field != nil {
			return string(LastField(request, field.Number()).Bytes)
		}
	}
	return ""
}

// Config returns the encoded provider block of a Configure request.
func (m *Method) Config(request []byte) []byte {
	return get(request, m.rpc.Input(), "config").Bytes
}

// ConfigField returns the number of the field that Config reads.
func (m *Method) ConfigField() protoreflect.FieldNumber { return number(m.rpc.Input(), "config") }

// Strings visits the strings that users put into a request: those in its
// values and states, and an import's id.
func (m *Method) Strings(request []byte, visit func(String)) error {
	return messageStrings(m.rpc.Input(), request, visit)
}

func messageStrings(descriptor protoreflect.MessageDescriptor, msg []byte, visit func(String)) error {
	var inner error
	err := WalkFields(msg, func(f Field) {
		field := descriptor.Fields().ByNumber(f.Number)
		switch {
		case field == nil || len(f.Bytes) == 0 || inner != nil:
		case field.Message() != nil:
			inner = messageStrings(field.Message(), f.Bytes, visit)
		case field.Name() == "msgpack":
			inner = MsgpackStrings(f.Bytes, visit)
		case field.Name() == "json":
			inner = JSONStrings(f.Bytes, visit)
		case field.Name() == "id" || field.Name() == "value": // "value" is an entry of a legacy flatmap state
			visit(String{Text: f.Bytes})
		}
	})
	return errors.Join(err, inner)
}

func number(descriptor protoreflect.MessageDescriptor, name protoreflect.Name) protoreflect.FieldNumber {
	return descriptor.Fields().ByName(name).Number()
}

func get(msg []byte, descriptor protoreflect.MessageDescriptor, name protoreflect.Name) Field {
	return LastField(msg, number(descriptor, name))
}
