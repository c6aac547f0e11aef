package hclfile

import (
	"strings"
	"testing"
)

func TestTheLimitsOnNestingHoldFromBothSides(t *testing.T) {
	for name, test := range map[string]struct {
		open, close string
		limit       int
	}{
		"brackets":    {"[", "]", MaxNesting},
		"negations":   {"!", "", MaxOperators},
		"minus signs": {"- ", "", MaxOperators},
		"conditions":  {"a ? b : ", "", MaxOperators},
	} {
		for count, parses := range map[int]bool{test.limit: true, test.limit + 1: false} {
			source := "x = " + strings.Repeat(test.open, count) + "1" + strings.Repeat(test.close, count)
			if _, err := Parse("x.tf", []byte(source)); (err == nil) != parses {
				t.Errorf("%d %s: %v", count, name, err)
			}
		}
	}
}

func TestDashesInNamesAndCommentsAreNoOperators(t *testing.T) {
	if err := CheckNesting("x.tf", []byte(strings.Repeat("# ------\nx = \"us-east-1\"\n", MaxOperators))); err != nil {
		t.Error(err)
	}
}
