package protocol

import (
	"encoding/json"
	"unicode/utf8"
)

// JSONStrings visits each string in a JSON value. Every object of a plan comes once as JSON, and json.Decoder's
// tokens are slow. So the library only checks the value, after which its strings are easy to find.
func JSONStrings(data []byte, visit func(String)) error {
	if !json.Valid(data) {
		return ErrMalformedValue
	}
	// open has the bracket of each object or array that the reader is in.
	open, keys, atKey := make([]byte, 0, 8), make([][]byte, 0, 8), false
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{', '[':
			if open, atKey = append(open, data[i]), data[i] == '{'; len(open) > MaxDepth {
				return ErrMalformedValue
			}
		case ',', '}', ']':
			inObject := open[len(open)-1] == '{'
			if inObject && !atKey { // an entry has ended
				keys = keys[:len(keys)-1]
			}
			if atKey = inObject && data[i] == ','; data[i] != ',' {
				open = open[:len(open)-1]
			}
		case '"':
			text, length := jsonString(data[i:])
			visit(String{Text: text, IsKey: atKey, keys: keys})
			if i += length - 1; atKey {
				keys, atKey = append(keys, text), false
			}
		}
	}
	return nil
}

// jsonString returns the valid string that data begins with, and its length there.
func jsonString(data []byte) (text []byte, length int) {
	end, escaped := 1, false
	for ; data[end] != '"'; end++ {
		if data[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if text = data[1:end]; escaped || !utf8.Valid(text) {
		var decoded string
		_ = json.Unmarshal(data[:end+1], &decoded)
		text = []byte(decoded)
	}
	return text, end + 1
}
