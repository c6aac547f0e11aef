package protocol

import (
	"bytes"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// Leaf is one value of a block, or the start of a list.
type Leaf struct {
	// Attribute is the value's path, such as "assume_role.role_arn".
	Attribute string
	// Encoded is the value as it was sent. For a list it holds only the length.
	Encoded []byte
	// Text is set for a string.
	Text string
	// Elements is the length of a list.
	Elements int
	// HoldsData is false for lengths, booleans, nulls and unknown values, from which no secret could be learnt.
	HoldsData bool
	// NullElement marks a null in a list.
	NullElement bool
}

// Leaves visits the values in a request's provider block in order, skipping attributes
// that are not set. It fails if the request holds anything besides that block in msgpack.
func (m *Method) Leaves(request []byte, visit func(Leaf)) error {
	field := m.rpc.Input().Fields().ByName("config")
	block := LastField(request, field.Number())
	value := get(block.Bytes, field.Message(), "msgpack")
	r := msgpackReader{rest: value.Bytes}
	if len(block.Raw) != len(request) || len(value.Raw) != len(block.Bytes) || !r.leaves(0, false, visit) || len(r.rest) > 0 {
		return ErrMalformedValue
	}
	return nil
}

func (r *msgpackReader) leaves(depth int, inList bool, visit func(Leaf)) bool {
	start := r.rest
	kind, length := r.header()
	if kind == invalid || depth > MaxDepth {
		return false
	}
	if kind == mapping {
		for range length {
			keyKind, keyLength := r.header()
			if keyKind != text {
				return false
			}
			r.keys, r.rest = append(r.keys, r.rest[:keyLength]), r.rest[keyLength:]
			if !r.leaves(depth+1, false, visit) {
				return false
			}
			r.keys = r.keys[:len(r.keys)-1]
		}
		if inList { // mark the element's end, so that its values cannot be confused with the next one's
			visit(Leaf{Attribute: string(bytes.Join(r.keys, []byte(".")))})
		}
		return true
	}

	const null = 0xc0
	leaf := Leaf{Attribute: string(bytes.Join(r.keys, []byte("."))), NullElement: start[0] == null && inList}
	if kind == array {
		leaf.Elements = length
	} else {
		if kind == text {
			leaf.Text = string(r.rest[:length])
		}
		r.rest = r.rest[length:]
		leaf.HoldsData = kind != boolean && start[0] != null && (kind != unknown || length > 2) // an unknown of over 2 bytes may carry a string's known prefix
	}
	leaf.Encoded = start[:len(start)-len(r.rest)]
	if start[0] != null || inList {
		visit(leaf)
	}
	for range leaf.Elements {
		if !r.leaves(depth+1, true, visit) {
			return false
		}
	}
	return true
}

// EmptyBlockRequest returns the request that the CLI would send to validate a provider block with nothing in it.
func (p *Protocol) EmptyBlockRequest(schemaReply []byte) []byte {
	const list, set = 2, 3 // values of Schema.NestedBlock.NestingMode
	schema := fieldOfType(p.MethodOf(Schema).rpc.Output(), "Schema")
	blockType := schema.Message().Fields().ByName("block").Message()
	attributes, blocks := blockType.Fields().ByName("attributes"), blockType.Fields().ByName("block_types")
	empty := map[string][]string{}
	_ = WalkFields(get(LastField(schemaReply, schema.Number()).Bytes, schema.Message(), "block").Bytes, func(f Field) {
		switch {
		case f.Number == attributes.Number():
			empty[string(get(f.Bytes, attributes.Message(), "name").Bytes)] = nil
		case f.Number != blocks.Number():
		case slices.Contains([]uint64{list, set}, get(f.Bytes, blocks.Message(), "nesting").Varint):
			empty[string(get(f.Bytes, blocks.Message(), "type_name").Bytes)] = []string{}
		default:
			empty[string(get(f.Bytes, blocks.Message(), "type_name").Bytes)] = nil
		}
	})
	var packed bytes.Buffer
	encoder := msgpack.NewEncoder(&packed)
	_ = encoder.EncodeMapLen(len(empty)) // a Buffer does not fail
	for _, name := range slices.Sorted(maps.Keys(empty)) {
		_, _ = encoder.EncodeString(name), encoder.Encode(empty[name])
	}
	config := p.MethodOf(ValidateProvider).rpc.Input().Fields().ByName("config")
	return AppendBytes(nil, config.Number(), AppendBytes(nil, number(config.Message(), "msgpack"), packed.Bytes()))
}
