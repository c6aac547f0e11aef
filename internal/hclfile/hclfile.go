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

// maxConstant is the longest expression that is evaluated, in bytes.
const maxConstant = 4096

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

// isCheap accepts only literals, templates and conditions. With a loop or a vast number, a short expression
// can take any amount of time and memory, and arithmetic and indexes make numbers of strings.
func isCheap(expression hcl.Expression) bool {
	native, ok := expression.(hclsyntax.Expression)
	if !ok {
		return true // JSON is taken literally
	}
	cheap := true
	_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr, *hclsyntax.ConditionalExpr, *hclsyntax.ParenthesesExpr, *hclsyntax.ObjectConsKeyExpr:
		case *hclsyntax.LiteralValueExpr:
			cheap = cheap && !isVast(node.Val)
		default:
			cheap = false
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
