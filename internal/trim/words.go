package trim

import (
	"bufio"
	"errors"
	"io"
	"strconv"
)

// maxWord is far above any type's name. Longer words are passed over.
const maxWord = 256

// word is a run of the characters that type names are made of.
type word struct {
	text []byte
	// gap holds the first few characters since the last word, spaces aside.
	gap []byte
	// opensLine is set if only spaces stand before it on its line.
	opensLine bool
}

func isWordByte(b byte) bool {
	return b == '_' || b == '-' || b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

// scanWords visits each word. It knows no syntax, so comments, encodings and
// language versions cannot hide a name from it. A word is valid during its visit.
func scanWords(source io.Reader, visit func(word)) error {
	reader := bufio.NewReader(source)
	w := word{opensLine: true}
	for {
		b, err := reader.ReadByte()
		if b == '\\' {
			b = unescape(reader)
		}
		if err == nil && isWordByte(b) {
			if len(w.text) <= maxWord {
				w.text = append(w.text, b)
			}
			continue
		}
		if len(w.text) > 0 {
			if len(w.text) <= maxWord {
				visit(w)
			}
			w = word{text: w.text[:0], gap: w.gap[:0]}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case b == '\n':
			w.opensLine = true
		case b == ' ' || b == '\t' || b == '\r' || b >= 0x80: // a byte-order mark too
		default:
			w.opensLine = false
			if len(w.gap) < 4 {
				w.gap = append(w.gap, b)
			}
		}
	}
}

// unescape reads what follows a backslash if that spells a word's character in
// HCL or JSON, as \u005f does. Otherwise it returns the backslash.
func unescape(reader *bufio.Reader) byte {
	next, _ := reader.Peek(len("U0000005f"))
	length := 0
	if len(next) > 0 && next[0] == 'u' {
		length = len("u005f")
	} else if len(next) > 0 && next[0] == 'U' {
		length = len("U0000005f")
	}
	if length == 0 || len(next) < length {
		return '\\'
	}
	code, err := strconv.ParseUint(string(next[1:length]), 16, 8)
	if err != nil || !isWordByte(byte(code)) {
		return '\\'
	}
	_, _ = reader.Discard(length)
	return byte(code)
}
