package hclfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"runtime"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// partSize is the least that ParseInParts takes at once.
const partSize = 64 << 10

// largePart is the size from which a part is followed by a collection. Parsing one can take 300 times its size,
// and Go would let the garbage of the next files grow to twice that.
const largePart = 2 * partSize

// ParseInParts is Parse for a few whole blocks at a time, so that memory grows with the largest
// block and not with the file. JSON is one part, which holds only the types of block in wanted.
func ParseInParts(name string, source []byte, wanted *hcl.BodySchema, visit func(hcl.Body) error) error {
	if isJSON(name) {
		source = blankOtherMembers(bytes.TrimPrefix(source, ByteOrderMark), wanted)
		return parseInParts(name, source, len(source), visit)
	}
	return parseInParts(name, source, partSize, visit)
}

func parseInParts(name string, source []byte, least int, visit func(hcl.Body) error) error {
	for start, size := hcl.InitialPos, least; ; {
		end := likelyStartOfBlock(source, size)
		body, err := parseFrom(start, name, source[:end])
		if err != nil && end < len(source) { // the cut may be inside a block
			size = 2 * end
			continue
		}
		if err == nil {
			err = visit(body)
		}
		if end > largePart {
			runtime.GC()
		}
		if err != nil || end == len(source) {
			return err
		}
		start.Line += bytes.Count(source[:end], []byte("\n"))
		source, size = source[end:], least
	}
}

// blockHeader is a line such as `resource "a" "b" {`. A closing brace is no guide, since JSON in a heredoc ends with one.
var blockHeader = regexp.MustCompile(`\n[a-z_]+ +["{]`)

// likelyStartOfBlock returns the start of the first block header after from, or else the end of source.
func likelyStartOfBlock(source []byte, from int) int {
	from = min(from, len(source))
	if found := blockHeader.FindIndex(source[from:]); found != nil {
		return from + found[0] + 1
	}
	return len(source)
}

// blankOtherMembers returns a JSON object in which each member that is not wanted has the value 0.
// All lines keep their numbers. From an error on, the text is left for HCL to report.
func blankOtherMembers(source []byte, wanted *hcl.BodySchema) []byte {
	decoder := json.NewDecoder(bytes.NewReader(source))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return source
	}
	blanked := bytes.Clone(source)
	for decoder.More() {
		var size jsonSize
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&size) != nil {
			break
		}
		if slices.ContainsFunc(wanted.Blocks, func(header hcl.BlockHeaderSchema) bool { return header.Type == name }) {
			continue
		}
		end := int(decoder.InputOffset())
		value := blanked[end-int(size) : end]
		for i, b := range value {
			if b != '\n' {
				value[i] = ' '
			}
		}
		value[0] = '0'
	}
	return blanked
}

// jsonSize is the length of a value's text, which is not kept.
type jsonSize int

func (s *jsonSize) UnmarshalJSON(text []byte) error {
	*s = jsonSize(len(text))
	return nil
}
