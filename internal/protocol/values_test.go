package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"

	"github.com/tfpool/tfpool/internal/limittest"
)

func collect(read func([]byte, func(String)) error, data []byte) (found []string, err error) {
	err = read(data, func(s String) {
		if !s.IsKey && !s.IsScalar && !s.IsUnknown {
			found = append(found, s.Attribute()+"="+string(s.Text))
		}
	})
	return found, err
}

var sample = cty.ObjectVal(map[string]cty.Value{
	"block": cty.ListVal([]cty.Value{cty.ObjectVal(map[string]cty.Value{"file": cty.StringVal("./a"), "on": cty.True})}),
	"long":  cty.StringVal(strings.Repeat("é", 40000)),
	"null":  cty.NullVal(cty.String),
	"sizes": cty.TupleVal([]cty.Value{cty.NumberIntVal(-1 << 40), cty.NumberFloatVal(0.5), cty.StringVal("last")}),
})

func TestBothEncodingsGiveEachStringAndItsPlace(t *testing.T) {
	want := []string{"block.file=./a", "long=" + strings.Repeat("é", 40000), "sizes=last"}
	packed, _ := ctymsgpack.Marshal(sample, sample.Type())
	if got, err := collect(MsgpackStrings, packed); err != nil || !slices.Equal(got, want) {
		t.Errorf("msgpack: %.40q, %v", got, err)
	}
	text, _ := ctyjson.Marshal(sample, sample.Type())
	if got, err := collect(JSONStrings, text); err != nil || !slices.Equal(got, want) {
		t.Errorf("JSON: %.40q, %v", got, err)
	}
}

func TestBooleansAndPositiveIntegersAreVisitedAsText(t *testing.T) {
	elements := []cty.Value{cty.True, cty.False}
	for _, number := range []int64{-1, 0, 1, 127, 128, 1200, 1 << 20, 1 << 40} {
		elements = append(elements, cty.NumberIntVal(number))
	}
	packed, _ := ctymsgpack.Marshal(cty.TupleVal(elements), cty.TupleVal(elements).Type())
	var got []string
	err := MsgpackStrings(packed, func(s String) { got = append(got, string(s.Text)) })
	if err != nil || strings.Join(got, " ") != "true false 1 127 128 1200 1048576 1099511627776" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestUnknownValuesAreMarkedAndHaveNoText(t *testing.T) {
	value := cty.TupleVal([]cty.Value{cty.UnknownVal(cty.String), cty.UnknownVal(cty.String).Refine().StringPrefix("./prefix/").NewValue(), cty.StringVal("after")})
	packed, _ := ctymsgpack.Marshal(value, cty.DynamicPseudoType)
	if got, err := collect(MsgpackStrings, packed); err != nil || !slices.Equal(got, []string{"=after"}) {
		t.Errorf("%q, %v", got, err)
	}
	unknowns := 0
	_ = MsgpackStrings(packed, func(s String) {
		if s.IsUnknown && len(s.Text) == 0 {
			unknowns++
		}
	})
	if unknowns != 2 {
		t.Errorf("%d unknown values", unknowns)
	}
}

func TestEndlessNestingIsRefused(t *testing.T) {
	_, packedErr := collect(MsgpackStrings, append(bytes.Repeat([]byte{0x91}, 1<<20), 0))
	_, textErr := collect(JSONStrings, bytes.Repeat([]byte("["), 1<<20))
	if !errors.Is(packedErr, ErrMalformedValue) || !errors.Is(textErr, ErrMalformedValue) {
		t.Errorf("%v, %v", packedErr, textErr)
	}
}

func TestTheDeepestValue(t *testing.T) {
	packed := func(depth int) []byte { return append(bytes.Repeat([]byte{0x91}, depth), 0) }
	for encoding, read := range map[string]func(depth int) error{
		"msgpack": func(depth int) error { return MsgpackStrings(packed(depth), func(String) {}) },
		"JSON": func(depth int) error {
			return JSONStrings([]byte(strings.Repeat("[", depth)+"0"+strings.Repeat("]", depth)), func(String) {})
		},
		"a provider block": func(depth int) error { _, err := leavesOf(packed(depth)); return err },
	} {
		limittest.BothSides(t, encoding, 1000, 8<<20, func(depth int) bool { return read(depth) == nil })
	}
}

func leavesOf(packed []byte) (leaves []Leaf, err error) {
	err = ByVersion(6).MethodOf(ValidateProvider).Leaves(AppendBytes(nil, 1, AppendBytes(nil, 1, packed)), func(leaf Leaf) { leaves = append(leaves, leaf) })
	return leaves, err
}

// libraryStrings is the same walk on the CLI's own msgpack library.
func libraryStrings(decoder *msgpack.Decoder, depth int) (found []string, err error) {
	code, err := decoder.PeekCode()
	count := 0
	switch {
	case err != nil || depth > MaxDepth:
		return nil, fmt.Errorf("too short or too deep: %w", err)
	case msgpcode.IsString(code):
		text, err := decoder.DecodeString()
		return []string{text}, err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		count, err = decoder.DecodeArrayLen()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		count, err = decoder.DecodeMapLen()
		count *= 2
	default:
		err = decoder.Skip()
	}
	for i := 0; i < count && err == nil; i++ {
		var inner []string
		inner, err = libraryStrings(decoder, depth+1)
		found = append(found, inner...)
	}
	return found, err
}

func compareWithLibrary(t *testing.T, data []byte) {
	var got []string
	err := MsgpackStrings(data, func(s String) {
		if !s.IsScalar && !s.IsUnknown {
			got = append(got, string(s.Text))
		}
	})
	reader := bytes.NewReader(data)
	want, wantErr := libraryStrings(msgpack.NewDecoder(reader), 0)
	if valid := wantErr == nil && reader.Len() == 0; valid != (err == nil) || valid && !slices.Equal(got, want) {
		t.Fatalf("%q: got %q, %v; the library has %q, %v", data, got, err, want, wantErr)
	}
}

// As seeds, these thousands would use up a short fuzzing run before it began.
func TestEachFormatIsReadWithTooFewEnoughAndTooManyBytes(t *testing.T) {
	for marker := range 256 {
		for length := range 19 {
			compareWithLibrary(t, append(append([]byte{0x92, byte(marker)}, make([]byte, length)...), 0xa1, 'x'))
		}
	}
}

func FuzzMsgpack(f *testing.F) {
	packed, _ := ctymsgpack.Marshal(sample.GetAttr("block"), cty.DynamicPseudoType)
	f.Add(packed)
	f.Fuzz(compareWithLibrary)
}

// Leaves must accept only what MsgpackStrings does, and give the same strings in the same places.
func FuzzLeaves(f *testing.F) {
	packed, _ := ctymsgpack.Marshal(sample.GetAttr("block"), sample.GetAttr("block").Type())
	f.Add(packed)
	f.Add([]byte("\x82\xa1a\x92\xc0\xd4\x00\x00\xa1b\xc0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		leaves, err := leavesOf(data)
		if err != nil {
			return
		}
		var got, want []string
		for _, leaf := range leaves {
			if leaf.Text != "" {
				got = append(got, leaf.Attribute+"="+leaf.Text)
			}
		}
		err = MsgpackStrings(data, func(s String) {
			if !s.IsKey && !s.IsScalar && len(s.Text) > 0 {
				want = append(want, s.Attribute()+"="+string(s.Text))
			}
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q; want %q, %v", got, want, err)
		}
	})
}

// JSONStrings must find every string that the library does.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a": ["b", {"c\u0041": null}, 1e999], "": "\ud800"}`))
	f.Add([]byte(`{1: 2}`))
	f.Add([]byte("[{}, {\"a\": {}, \"b\": [[], \"],\\\"\\\\\"], \"c\": {\"d\": \"\xff\"}}, \"e\"]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got []string
		err := JSONStrings(data, func(s String) { got = append(got, fmt.Sprint(s.IsKey, s.Attribute(), "=", string(s.Text))) })
		if len(data) > MaxDepth {
			return
		} else if json.Valid(data) != (err == nil) {
			t.Fatalf("got %v", err)
		} else if err != nil {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if want := decodedStrings(decoder, nil); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// decodedStrings has the library find the strings of the next value.
func decodedStrings(decoder *json.Decoder, keys []string) (found []string) {
	token, _ := decoder.Token()
	if text, ok := token.(string); ok {
		return []string{fmt.Sprint(false, strings.Join(keys, "."), "=", text)}
	}
	opening, ok := token.(json.Delim)
	if !ok {
		return nil
	}
	for decoder.More() {
		inner := keys
		if opening == '{' {
			token, _ := decoder.Token()
			key, _ := token.(string)
			found, inner = append(found, fmt.Sprint(true, strings.Join(keys, "."), "=", key)), append(inner, key)
		}
		found = append(found, decodedStrings(decoder, inner)...)
	}
	_, _ = decoder.Token()
	return found
}
