package protocol

import "google.golang.org/protobuf/reflect/protoreflect"

// fields are what each call of a method needs of its descriptors, which are slow to ask. A number is 0 if there is no such field.
type fields struct {
	// These are the request's.
	typeName protoreflect.FieldNumber
	strings  stringFinder
	// These are the reply's, and the last two are those of a value in it.
	diagnostics, newState, msgpack, json protoreflect.FieldNumber
}

func fieldsOf(rpc protoreflect.MethodDescriptor) *fields {
	found := &fields{strings: finderOf(rpc.Input())}
	for _, name := range []protoreflect.Name{"action_type", "target_type_name", "type_name"} { // later names win
		if field := rpc.Input().Fields().ByName(name); field != nil {
			found.typeName = field.Number()
		}
	}
	if field := fieldOfType(rpc.Output(), "Diagnostic"); field != nil {
		found.diagnostics = field.Number()
	}
	if field := rpc.Output().Fields().ByName("new_state"); field != nil {
		found.newState, found.msgpack, found.json = field.Number(), number(field.Message(), "msgpack"), number(field.Message(), "json")
	}
	return found
}
