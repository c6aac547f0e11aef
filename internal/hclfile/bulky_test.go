//go:build !race

package hclfile

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestLargeNestingsAreParsedUpToTheirLimits(t *testing.T) {
	for what, test := range map[string]struct {
		file, start, open, close string
		limit                    int
	}{
		"brackets":                   {"x.tf", "x = ", "[", "]", 10000},
		"brackets closed in strings": {"x.tf", "x = ", `["]",`, "]", 10000},
		"the same in JSON":           {"x.tf.json", "", `{"}":`, "}", 10000},
		"templates":                  {"x.tf", "x = ", `"${`, `}"`, 10000},
		"negations":                  {"x.tf", "x = ", "!", "", 20000},
		"minus signs":                {"x.tf", "x = ", "- ", "", 20000},
		"conditions":                 {"x.tf", "x = ", "a ? b : ", "", 20000},
		"splats":                     {"x.tf", "x = a", "", "[*]", 20000},
	} {
		limittest.BothSides(t, what, test.limit, 256<<20, func(count int) bool {
			_, err := Parse(test.file, []byte(test.start+strings.Repeat(test.open, count)+"1"+strings.Repeat(test.close, count)))
			return err == nil
		})
	}
}

func TestLargeTextIsParsedUpToALimitForEachPart(t *testing.T) {
	parses := func(name, source string) bool {
		return ParseInParts(name, []byte(source), onlyA, func(hcl.Body) error { return nil }) == nil
	}
	limittest.BothSides(t, "a block", 250000, 256<<20, func(count int) bool {
		return parses("x.tf", "a {"+strings.Repeat("\n", count-3)+"}")
	})
	limittest.BothSides(t, "JSON", 250000, 2<<20, func(count int) bool {
		return CheckLimits("x.tf.json", []byte(strings.Repeat("12 ", count))) == nil
	})
	if !parses("x.tf", strings.Repeat("a {\n policy = <<EOF\n{\n"+strings.Repeat(".", 1000)+"\n}\nEOF\n}\n", 2000)) {
		t.Error("the limit held for the sum of many blocks")
	}
	if !parses("x.tf.json", `{"b": [`+strings.Repeat("1,", 1<<20)+`1], "a": {}}`) {
		t.Error("the limit held for a part of JSON that is not wanted")
	}
}
