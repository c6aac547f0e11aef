package protocol

import "strconv"

// MsgpackStrings visits each string in a msgpack value, without copying it.
func MsgpackStrings(data []byte, visit func(String)) error {
	r := msgpackReader{rest: data, visit: visit}
	if _, ok := r.value(0, false); !ok || len(r.rest) > 0 {
		return ErrMalformedValue
	}
	return nil
}

type msgpackReader struct {
	rest  []byte
	keys  [][]byte
	visit func(String)
}

type family int

const (
	invalid family = iota
	opaque         // other numbers, nil and binary
	unknown        // extensions, which the CLI uses for unknown values
	boolean
	integer
	text
	array
	mapping
)

// format describes what follows a marker byte: a big-endian length of
// lengthBytes bytes, to which fixed is added.
type format struct {
	family             family
	lengthBytes, fixed int
}

var longFormats = [0x20]format{
	0x00: {opaque, 0, 0}, 0x02: {boolean, 0, 0}, 0x03: {boolean, 0, 0}, // nil, false, true
	0x04: {opaque, 1, 0}, 0x05: {opaque, 2, 0}, 0x06: {opaque, 4, 0}, // bin
	0x07: {unknown, 1, 1}, 0x08: {unknown, 2, 1}, 0x09: {unknown, 4, 1}, // ext
	0x0a: {opaque, 0, 4}, 0x0b: {opaque, 0, 8}, // float
	0x0c: {integer, 0, 1}, 0x0d: {integer, 0, 2}, 0x0e: {integer, 0, 4}, 0x0f: {integer, 0, 8}, // uint
	0x10: {opaque, 0, 1}, 0x11: {opaque, 0, 2}, 0x12: {opaque, 0, 4}, 0x13: {opaque, 0, 8}, // int
	0x14: {unknown, 0, 2}, 0x15: {unknown, 0, 3}, 0x16: {unknown, 0, 5}, 0x17: {unknown, 0, 9}, 0x18: {unknown, 0, 17}, // fixext
	0x19: {text, 1, 0}, 0x1a: {text, 2, 0}, 0x1b: {text, 4, 0},
	0x1c: {array, 2, 0}, 0x1d: {array, 4, 0},
	0x1e: {mapping, 2, 0}, 0x1f: {mapping, 4, 0},
}

func formatOf(marker byte) format {
	switch {
	case marker > 0 && marker < 0x80:
		return format{family: integer}
	case marker == 0 || marker >= 0xe0:
		return format{family: opaque}
	case marker < 0x90:
		return format{family: mapping, fixed: int(marker & 0x0f)}
	case marker < 0xa0:
		return format{family: array, fixed: int(marker & 0x0f)}
	case marker < 0xc0:
		return format{family: text, fixed: int(marker & 0x1f)}
	default:
		return longFormats[marker-0xc0]
	}
}

// header reads a marker and its length. It rejects a length greater than the remaining
// input, since every element takes at least one byte.
func (r *msgpackReader) header() (family, int) {
	if len(r.rest) == 0 {
		return invalid, 0
	}
	f := formatOf(r.rest[0])
	if len(r.rest) <= f.lengthBytes {
		return invalid, 0
	}
	length := bigEndian(r.rest[1:1+f.lengthBytes]) + uint64(f.fixed)
	r.rest = r.rest[1+f.lengthBytes:]
	if length > uint64(len(r.rest)) {
		return invalid, 0
	}
	return f.family, int(length)
}

// value reads one value, and returns it if it is a string.
func (r *msgpackReader) value(depth int, isKey bool) (str []byte, ok bool) {
	start := r.rest
	kind, length := r.header()
	if kind == invalid || depth > MaxDepth {
		return nil, false
	}
	switch kind {
	case text:
		str, r.rest = r.rest[:length], r.rest[length:]
		r.visit(String{Text: str, IsKey: isKey, keys: r.keys})
	case boolean:
		r.visit(String{Text: strconv.AppendBool(nil, start[0] == 0xc3), IsScalar: true, keys: r.keys})
	case unknown:
		r.rest = r.rest[length:]
		r.visit(String{IsUnknown: true, keys: r.keys})
	case integer:
		digits := start[min(length, 1) : 1+length] // a fixint is stored in the marker byte itself
		r.rest = r.rest[length:]
		r.visit(String{Text: strconv.AppendUint(nil, bigEndian(digits), 10), IsScalar: true, keys: r.keys})
	case array:
		for range length {
			if _, ok := r.value(depth+1, false); !ok {
				return nil, false
			}
		}
	case mapping:
		for range length {
			if !r.entry(depth + 1) {
				return nil, false
			}
		}
	default:
		r.rest = r.rest[length:]
	}
	return str, true
}

func (r *msgpackReader) entry(depth int) bool {
	key, ok := r.value(depth, true)
	if !ok {
		return false
	}
	r.keys = append(r.keys, key)
	_, ok = r.value(depth, false)
	r.keys = r.keys[:len(r.keys)-1]
	return ok
}

func bigEndian(digits []byte) (number uint64) {
	for _, b := range digits {
		number = number<<8 | uint64(b)
	}
	return number
}
