package trim

import (
	"bufio"
	"bytes"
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
	// opensLine is set if only spaces stand before it on its line, or after the end of a comment.
	opensLine bool
	// afterStar is set if the last sign of the gap is "*".
	afterStar bool
}

func isWordByte(b byte) bool {
	return b == '_' || b == '-' || b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

// wordBytes is isWordByte as a table, since a state can have a billion bytes.
var wordBytes = func() (table [256]bool) {
	for b := range table {
		table[b] = isWordByte(byte(b))
	}
	return table
}()

// scanWords visits each word. It knows no syntax, so comments, encodings and
// language versions cannot hide a name from it. A word is valid during its visit.
func scanWords(source io.Reader, visit func(word)) error {
	reader := bufio.NewReader(source)
	w := word{opensLine: true}
	for {
		if _, err := reader.Peek(1); err != nil {
			w.end(visit)
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		buffered, _ := reader.Peek(reader.Buffered())
		plain, _, escapes := bytes.Cut(buffered, []byte(`\`))
		w.take(plain, visit)
		_, _ = reader.Discard(len(plain))
		if escapes {
			_, _ = reader.Discard(1)
			w.take([]byte{unescape(reader)}, visit)
		}
	}
}

// take adds text to the word, and visits each word that ends in it.
func (w *word) take(text []byte, visit func(word)) {
	for _, b := range text {
		if wordBytes[b] {
			if len(w.text) <= maxWord {
				w.text = append(w.text, b)
			}
			continue
		}
		if len(w.text) > 0 {
			w.end(visit)
		}
		switch {
		case b == ' ' || b == '\t' || b == '\r' || b >= 0x80: // a byte-order mark too
		case b == '\n':
			w.opensLine = true
		default:
			w.opensLine, w.afterStar = w.afterStar && b == '/', b == '*'
			if len(w.gap) < 4 {
				w.gap = append(w.gap, b)
			}
		}
	}
}

func (w *word) end(visit func(word)) {
	if len(w.text) > 0 && len(w.text) <= maxWord {
		visit(*w)
	}
	*w = word{text: w.text[:0], gap: w.gap[:0]}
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
