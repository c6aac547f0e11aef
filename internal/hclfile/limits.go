package hclfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apparentlymart/go-textseg/v15/textseg"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The parser recurses, and holds about 300 bytes for each token. A stack overflow or a lack
// of memory ends the whole program, so these limits are checked first.
const (
	MaxNesting   = 10000
	MaxOperators = 20000
	MaxTokens    = 250000
)

// extent is what a text asks of the parser.
type extent struct{ depth, operators, tokens int }

// CheckLimits refuses text that is past one of the limits.
func CheckLimits(name string, source []byte) error {
	var e extent
	if isJSON(name) {
		e = measureJSON(source)
	} else if e = estimate(source); e.tokens <= MaxTokens && (e.depth > MaxNesting || e.operators > MaxOperators) {
		e = measure(source)
	}
	switch {
	case e.tokens > MaxTokens:
		return fmt.Errorf("%s: it has more than %d words and signs in one piece: split it", name, MaxTokens)
	case e.depth > MaxNesting:
		return fmt.Errorf("%s: nested more than %d deep: close the brackets", name, MaxNesting)
	case e.operators > MaxOperators:
		return fmt.Errorf("%s: it has more than %d of the operators !, -, * and ?: split the file", name, MaxOperators)
	}
	return nil
}

// estimate is quick, and errs upwards: it counts what is in strings and comments too, and closes no bracket.
func estimate(source []byte) (e extent) {
	inWord := false
	for _, b := range source {
		switch b {
		case '(', '[', '{':
			e.depth++
		case '!', '-', '*', '?', '%':
			e.operators++
		}
		isWord := b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
		if b != ' ' && (!isWord || !inWord) {
			e.tokens++
		}
		inWord = isWord
	}
	return e
}

var closerOf = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOParen: hclsyntax.TokenCParen, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack, hclsyntax.TokenOBrace: hclsyntax.TokenCBrace,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// measure uses the parser's own lexer, since a bracket in a string or a comment closes nothing.
func measure(source []byte) (e extent) {
	tokens, _ := hclsyntax.LexConfig(source, "", hcl.InitialPos) // the parser reports the problems
	var awaited []hclsyntax.TokenType
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenQuestion, hclsyntax.TokenTemplateControl:
			e.operators++
		}
		if closer, opens := closerOf[token.Type]; opens {
			awaited = append(awaited, closer)
			e.depth = max(e.depth, len(awaited))
		} else if len(awaited) > 0 && token.Type == awaited[len(awaited)-1] {
			awaited = awaited[:len(awaited)-1]
		}
	}
	return e
}

func measureJSON(source []byte) (e extent) {
	var depth int
	var inString, escaped, inWord bool
	for i := 0; i < len(source); i++ {
		b := source[i]
		if inString {
			// HCL's scanner moves by grapheme clusters here, and one that begins with U+0600 takes in a quote.
			if b >= utf8.RuneSelf {
				size, _, _ := textseg.ScanGraphemeClusters(source[i:], true)
				i += max(size, 1) - 1
			}
			inString, escaped = b >= ' ' && (b != '"' || escaped), b == '\\' && !escaped
			continue
		}
		switch b {
		case '"':
			inString = true
		case '[', '{':
			depth++
			e.depth = max(e.depth, depth)
		case ']', '}':
			depth = max(depth-1, 0)
		}
		isWord := b > ' ' && strings.IndexByte(`"[]{}:,`, b) < 0
		if b > ' ' && (!isWord || !inWord) {
			e.tokens++
		}
		inWord = isWord
	}
	return e
}
