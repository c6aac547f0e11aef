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

// The parser recurses, and a stack overflow ends the whole program. These limits prevent that.
const (
	MaxNesting   = 10000
	MaxOperators = 20000
	// maxConstant is the longest expression that is evaluated, in bytes.
	maxConstant = 4096
)

// Parse reads native syntax, or JSON if the name ends in ".json". Its error
// gives the line and the kind of problem, and quotes nothing.
func Parse(name string, source []byte) (hcl.Body, error) {
	if err := CheckNesting(name, source); err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, ".json") {
		file, problems := hcljson.Parse(bytes.TrimPrefix(source, ByteOrderMark), name)
		return file.Body, Problem(problems)
	}
	file, problems := hclsyntax.ParseConfig(source, name, hcl.InitialPos)
	return file.Body, Problem(problems)
}

// CheckNesting refuses text that could make the parser recurse too deeply: more than MaxNesting
// brackets open at once, or more than MaxOperators operators of the kinds that nest.
func CheckNesting(name string, source []byte) error {
	depth, operators := 0, 0
	for line := range bytes.Lines(source) {
		if text := bytes.TrimSpace(line); bytes.HasPrefix(text, []byte("#")) && !bytes.ContainsAny(text, "{*") {
			continue // a comment, or text in a heredoc: neither holds code
		}
		previous := byte(' ')
		for _, b := range line {
			switch b {
			case '(', '[', '{':
				depth++
			case ')', ']', '}':
				depth = max(depth-1, 0)
			}
			inName := previous >= '0' && previous <= '9' || previous|0x20 >= 'a' && previous|0x20 <= 'z'
			if b == '!' || b == '?' || b == '-' && !inName || b == '{' && previous == '%' {
				operators++
			}
			if depth > MaxNesting {
				return fmt.Errorf("%s: nested more than %d deep: close the brackets", name, MaxNesting)
			}
			previous = b
		}
	}
	if operators > MaxOperators {
		return fmt.Errorf("%s: it has more than %d of the operators !, - and ?: split the file", name, MaxOperators)
	}
	return nil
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
	text, err := convert.Convert(value, cty.String)
	if err != nil || text.IsNull() || !text.IsKnown() {
		return "", false
	}
	return text.AsString(), true
}

// Constant returns the text of an expression that refers to nothing.
func Constant(expression hcl.Expression) (string, error) {
	if where := expression.Range(); where.End.Byte-where.Start.Byte <= maxConstant {
		value, problems := expression.Value(nil)
		if text, ok := Text(value); ok && !problems.HasErrors() {
			return text, nil
		}
	}
	return "", At(expression.Range(), errors.New("not constant text"))
}
