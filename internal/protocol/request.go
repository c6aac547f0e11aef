package protocol

import (
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tfpool/tfpool/internal/values"
	"github.com/tfpool/tfpool/internal/wire"
)

// TypeName returns the resource, data source or action type that a request
// names, or "".
func (m *Method) TypeName(request []byte) string {
	for _, name := range []protoreflect.Name{"type_name", "target_type_name", "action_type"} {
		if field := m.rpc.Input().Fields().ByName(name); field != nil {
			return string(wire.Last(request, field.Number()).Bytes)
		}
	}
	return ""
}

// Config returns the encoded provider block of a Configure request.
func (m *Method) Config(request []byte) []byte {
	return get(request, m.rpc.Input(), "config").Bytes
}

// Strings visits the strings that users put into a request: those in its
// values and states, and an import's id.
func (m *Method) Strings(request []byte, visit func(values.String)) error {
	return messageStrings(m.rpc.Input(), request, visit)
}

func messageStrings(descriptor protoreflect.MessageDescriptor, msg []byte, visit func(values.String)) error {
	var inner error
	err := wire.Walk(msg, func(f wire.Field) {
		field := descriptor.Fields().ByNumber(f.Number)
		switch {
		case field == nil || len(f.Bytes) == 0 || inner != nil:
		case field.Message() != nil:
			inner = messageStrings(field.Message(), f.Bytes, visit)
		case field.Name() == "msgpack":
			inner = values.Msgpack(f.Bytes, visit)
		case field.Name() == "json":
			inner = values.JSON(f.Bytes, visit)
		case field.Name() == "id" || field.Name() == "value": // "value" is a flatmap state's
			visit(values.String{Text: f.Bytes})
		}
	})
	return errors.Join(err, inner)
}

func number(descriptor protoreflect.MessageDescriptor, name protoreflect.Name) protoreflect.FieldNumber {
	return descriptor.Fields().ByName(name).Number()
}

func get(msg []byte, descriptor protoreflect.MessageDescriptor, name protoreflect.Name) wire.Field {
	return wire.Last(msg, number(descriptor, name))
}
