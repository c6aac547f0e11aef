package protocol

import (
	"bytes"
	"encoding/json"
)

// JSONStrings visits each string in a JSON value.
func JSONStrings(data []byte, visit func(String)) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !jsonValue(decoder, nil, 0, visit) {
		return ErrMalformedValue
	}
	return nil
}

func jsonValue(decoder *json.Decoder, keys [][]byte, depth int, visit func(String)) bool {
	token, err := decoder.Token()
	if err != nil || depth > MaxDepth {
		return false
	}
	if str, ok := token.(string); ok {
		visit(String{Text: []byte(str), keys: keys})
	}
	opening, ok := token.(json.Delim)
	if !ok {
		return true
	}
	for decoder.More() {
		inner := keys
		if opening == '{' {
			token, _ := decoder.Token()
			key, ok := token.(string)
			if !ok {
				return false
			}
			visit(String{Text: []byte(key), IsKey: true, keys: keys})
			inner = append(inner, []byte(key))
		}
		if !jsonValue(decoder, inner, depth+1, visit) {
			return false
		}
	}
	_, err = decoder.Token()
	return err == nil
}
