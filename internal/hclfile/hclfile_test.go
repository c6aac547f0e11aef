package hclfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestWhatIsInNamesStringsAndCommentsIsNoOperatorOrBracket(t *testing.T) {
	if err := CheckLimits("x.tf", []byte(strings.Repeat("# --[\nus-east = \"?!(\"\n", MaxNesting))); err != nil {
		t.Error(err)
	}
}

func constant(t *testing.T, source string) (string, error) {
	expression, problems := hclsyntax.ParseExpression([]byte(source), "x.tf", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	return Constant(expression)
}

func TestTheLongestConstant(t *testing.T) {
	limittest.BothSides(t, "an expression", 4<<10, 1<<20, func(size int) bool {
		_, err := constant(t, `"`+strings.Repeat("x", size-2)+`"`)
		return err == nil
	})
}

func TestAShortExpressionThatCanCostAnyAmountIsNoConstant(t *testing.T) {
	for source, want := range map[string]string{
		`1.5`: "1.5", `true ? "~> ${6}" : ""`: "~> 6",
		`[for a in [1, 2] : a][0]`: "", `"%{for a in [1, 2]}x%{endfor}"`: "", `1e99999`: "", `"a${1e-99999}"`: "", `"a${"1e99999" + 0}"`: "",
		`{a = "1"}[1e600000000]`: "", `[1]["1e600000000"]`: "",
	} {
		if got, err := constant(t, source); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: %.20q, %v", source, got, err)
		}
	}
}

func TestAQuoteThatHCLTakesForPartOfALetterHidesNoBrackets(t *testing.T) {
	if err := CheckLimits("x.tf.json", []byte("[\"\u0600\", \""+strings.Repeat("[", MaxNesting))); err == nil {
		t.Error("accepted")
	}
}

var onlyA = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "a"}}}

// Blanking must keep the wanted blocks, on their lines.
func FuzzBlanking(f *testing.F) {
	f.Add("{\"b\" : [\n1,\n{\"a\": \"}\"}\n] ,\n\"a\": {},\"c\":1,\n\"\\u0061\": [{},\n{}], \"d\": null}")
	f.Fuzz(func(t *testing.T, source string) {
		linesIn := func(text []byte) (lines []int, err error) {
			body, err := Parse("x.tf.json", text)
			if err != nil {
				return nil, err
			}
			content, _, problems := body.PartialContent(onlyA)
			for _, block := range content.Blocks {
				lines = append(lines, block.DefRange.Start.Line)
			}
			return lines, Problem(problems)
		}
		want, invalid := linesIn([]byte(source))
		if got, err := linesIn(blankOtherMembers([]byte(source), onlyA)); invalid == nil && (err != nil || !slices.Equal(got, want)) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}

// Parsing in parts must find the blocks that parsing the whole does, on the same lines.
func FuzzParts(f *testing.F) {
	f.Add("a {\n}\nb \"c\" {\r\n d = <<E\n}\ne {\n}\nE\n}\r\n/*\n}\nf {\n}\n*/\ng {\n h = \"${{\n}}\"\n}")
	f.Add("a {\n}\nb {\n")
	f.Fuzz(func(t *testing.T, source string) {
		blocksIn := func(partSize int) (found []string, err error) {
			err = parseInParts("x.tf", []byte(source), partSize, func(body hcl.Body) error {
				if native, ok := body.(*hclsyntax.Body); ok {
					for _, block := range native.Blocks {
						found = append(found, fmt.Sprint(block.Type, block.Labels, block.Range().Start.Line, block.Range().End.Line))
					}
				}
				return nil
			})
			return found, err
		}
		want, invalid := blocksIn(len(source))
		if got, err := blocksIn(1); invalid == nil && (err != nil || !slices.Equal(got, want)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

// The quick looks must not miss any nesting that a real lexer finds.
func FuzzLimits(f *testing.F) {
	f.Add([]byte(`x = ["]", !a[*], "${-(1)} %{if b ? c : d}%{endif}"] # ]`))
	f.Add([]byte(`{"a\"]": [["\\", {"}": -1.5}]]}`))
	f.Fuzz(func(t *testing.T, source []byte) {
		if quick, exact := estimate(source), measure(source); quick.depth < exact.depth || quick.operators < exact.operators {
			t.Errorf("estimated %+v, measured %+v", quick, exact)
		}
		// After some letters outside ASCII, HCL and encoding/json disagree on where a string ends.
		if !json.Valid(source) || slices.Max(source) >= utf8.RuneSelf {
			return
		}
		decoder, depth, deepest := json.NewDecoder(strings.NewReader(string(source))), 0, 0
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		if got := measureJSON(source).depth; got != deepest {
			t.Errorf("JSON %d deep, want %d", got, deepest)
		}
	})
}
