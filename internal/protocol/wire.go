package protocol

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformedMessage reports bytes that are not a protobuf message.
var ErrMalformedMessage = errors.New("malformed protobuf message")

// Field is one occurrence of a field. Its slices point into the message.
type Field struct {
	Number protowire.Number
	Raw    []byte // tag and value
	Bytes  []byte // a length-delimited field's contents
	Varint uint64
}

// WalkFields visits the top-level fields of msg in order.
func WalkFields(msg []byte, visit func(Field)) error {
	for len(msg) > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(msg)
		if tagSize < 0 {
			return ErrMalformedMessage
		}
		field := Field{Number: number}
		var size int
		switch value := msg[tagSize:]; wireType {
		case protowire.BytesType:
			field.Bytes, size = protowire.ConsumeBytes(value)
		case protowire.VarintType:
			field.Varint, size = protowire.ConsumeVarint(value)
		default:
			size = protowire.ConsumeFieldValue(number, wireType, value)
		}
		if size < 0 {
			return ErrMalformedMessage
		}
		field.Raw, msg = msg[:tagSize+size], msg[tagSize+size:]
		visit(field)
	}
	return nil
}

// LastField returns the last occurrence of a field, which is the one that counts in
// protobuf. It is zero if the field is absent or the message malformed.
func LastField(msg []byte, number protowire.Number) Field {
	var last Field
	err := WalkFields(msg, func(field Field) {
		if field.Number == number {
			last = field
		}
	})
	if err != nil {
		return Field{}
	}
	return last
}

// AppendBytes appends a length-delimited field.
func AppendBytes(msg []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(msg, number, protowire.BytesType), value)
}

// AppendVarint appends an integer, enum or boolean field.
func AppendVarint(msg []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(msg, number, protowire.VarintType), value)
}
