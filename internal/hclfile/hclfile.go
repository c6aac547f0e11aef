// Package hclfile parses HCL that users wrote.
package hclfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// ByteOrderMark is what some editors put at the start of a UTF-8 file.
var ByteOrderMark = []byte("\xef\xbb\xbf")

const (
	// maxConstant is the longest expression that is evaluated, in bytes.
	maxConstant = 4096
	// partSize is the least that ParseInParts takes at once.
	partSize = 64 << 10
)

func isJSON(name string) bool { return strings.HasSuffix(name, ".json") }

// Parse reads native syntax, or JSON if the name ends in ".json". Its error
// gives the line and the kind of problem, and quotes nothing.
func Parse(name string, source []byte) (hcl.Body, error) {
	return parseFrom(hcl.InitialPos, name, source)
}

func parseFrom(start hcl.Pos, name string, source []byte) (hcl.Body, error) {
	if err := CheckLimits(name, source); err != nil {
		return nil, err
	}
	if isJSON(name) {
		file, problems := hcljson.Parse(bytes.TrimPrefix(source, ByteOrderMark), name)
		return file.Body, Problem(problems)
	}
	file, problems := hclsyntax.ParseConfig(source, name, start)
	return file.Body, Problem(problems)
}

// ParseInParts is Parse for a few whole blocks at a time, so that memory grows with the
// largest block and not with the file. JSON is one part.
func ParseInParts(name string, source []byte, visit func(hcl.Body) error) error {
	if isJSON(name) {
		return parseInParts(name, source, len(source), visit)
	}
	return parseInParts(name, source, partSize, visit)
}

func parseInParts(name string, source []byte, least int, visit func(hcl.Body) error) error {
	for start, size := hcl.InitialPos, least; ; {
		end := likelyEndOfBlock(source, size)
		body, err := parseFrom(start, name, source[:end])
		if err != nil && end < len(source) { // the cut may be inside a block
			size = 2 * end
			continue
		}
		if err == nil {
			err = visit(body)
		}
		if err != nil || end == len(source) {
			return err
		}
		start.Line += bytes.Count(source[:end], []byte("\n"))
		source, size = source[end:], least
	}
}

// likelyEndOfBlock returns the end of the first line after from that begins with a closing brace, or else of source.
func likelyEndOfBlock(source []byte, from int) int {
	_, rest, _ := bytes.Cut(source[min(from, len(source)):], []byte("\n}"))
	_, rest, _ = bytes.Cut(rest, []byte("\n"))
	return len(source) - len(rest)
}

// Problem returns the first error among problems, without its detail, or nil.
func Problem(problems hcl.Diagnostics) error {
	for _, problem := range problems {
		if problem.Severity != hcl.DiagError {
			continue
		}
		err := fmt.Errorf("%s: correct the HCL syntax", strings.ToLower(problem.Summary))
		if problem.Subject == nil {
			return err
		}
		return At(*problem.Subject, err)
	}
	return nil
}

// At puts a file and a line before an error.
func At(where hcl.Range, err error) error {
	return fmt.Errorf("%s:%d: %w", where.Filename, where.Start.Line, err)
}

// Text returns a string, number or boolean as text.
func Text(value cty.Value) (string, bool) {
	if isVast(value) {
		return "", false
	}
	text, err := convert.Convert(value, cty.String)
	if err != nil || text.IsNull() || !text.IsKnown() {
		return "", false
	}
	return text.AsString(), true
}

// Constant returns the text of an expression that refers to nothing.
func Constant(expression hcl.Expression) (string, error) {
	if where := expression.Range(); where.End.Byte-where.Start.Byte <= maxConstant && isCheap(expression) {
		value, problems := expression.Value(nil)
		if text, ok := Text(value); ok && !problems.HasErrors() {
			return text, nil
		}
	}
	return "", At(expression.Range(), errors.New("not constant text"))
}

// isCheap is false for what lets a short expression take any amount of time and memory: loops, and vast numbers.
func isCheap(expression hcl.Expression) bool {
	native, ok := expression.(hclsyntax.Expression)
	if !ok {
		return true // JSON is taken literally
	}
	cheap := true
	_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ForExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr: // arithmetic makes numbers of strings
			cheap = false
		case *hclsyntax.LiteralValueExpr:
			cheap = cheap && !isVast(node.Val)
		}
		return nil
	})
	return cheap
}

// isVast reports a number such as 1e600000000, whose digits would fill the memory.
func isVast(value cty.Value) bool {
	if value.Type() != cty.Number || value.IsNull() || !value.IsKnown() {
		return false
	}
	exponent := value.AsBigFloat().MantExp(nil)
	return max(exponent, -exponent) > 1024
}
