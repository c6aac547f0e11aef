package protocol

import (
	"errors"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// TypeName returns the resource, data source or action type that a request
// names, or "".
func (m *Method) TypeName(request []byte) string {
	return string(LastField(request, m.fields().typeName).Bytes)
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
	return m.fields().strings(request, visit)
}

// stringFinder visits the strings in one encoded value.
type stringFinder func(encoded []byte, visit func(String)) error

func finderOf(descriptor protoreflect.MessageDescriptor) stringFinder {
	var byNumber []stringFinder
	for i := range descriptor.Fields().Len() {
		field := descriptor.Fields().Get(i)
		for len(byNumber) <= int(field.Number()) {
			byNumber = append(byNumber, nil)
		}
		switch name := field.Name(); {
		case field.Message() != nil:
			byNumber[field.Number()] = finderOf(field.Message())
		case name == "msgpack":
			byNumber[field.Number()] = MsgpackStrings
		case name == "json":
			byNumber[field.Number()] = JSONStrings
		case name == "id" || name == "value": // "value" is an entry of a legacy flatmap state
			byNumber[field.Number()] = plainString
		}
	}
	return func(msg []byte, visit func(String)) error {
		var inner error
		err := WalkFields(msg, func(f Field) {
			if inner == nil && len(f.Bytes) > 0 && int(f.Number) < len(byNumber) && byNumber[f.Number] != nil {
				inner = byNumber[f.Number](f.Bytes, visit)
			}
		})
		return errors.Join(err, inner)
	}
}

func plainString(text []byte, visit func(String)) error {
	visit(String{Text: text})
	return nil
}

func number(descriptor protoreflect.MessageDescriptor, name protoreflect.Name) protoreflect.FieldNumber {
	return descriptor.Fields().ByName(name).Number()
}

func get(msg []byte, descriptor protoreflect.MessageDescriptor, name protoreflect.Name) Field {
	return LastField(msg, number(descriptor, name))
}
