package protocol

import (
	"bytes"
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

func FuzzMsgpack(f *testing.F) {
	packed, _ := ctymsgpack.Marshal(sample.GetAttr("block"), cty.DynamicPseudoType)
	f.Add(packed)
	for marker := range 256 { // each format, with too few, enough and too many bytes after it
		for length := range 19 {
			f.Add(append(append([]byte{0x92, byte(marker)}, make([]byte, length)...), 0xa1, 'x'))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got []string
		err := MsgpackStrings(data, func(s String) {
			if !s.IsScalar && !s.IsUnknown {
				got = append(got, string(s.Text))
			}
		})
		reader := bytes.NewReader(data)
		want, wantErr := libraryStrings(msgpack.NewDecoder(reader), 0)
		if valid := wantErr == nil && reader.Len() == 0; valid != (err == nil) || valid && !slices.Equal(got, want) {
			t.Fatalf("got %q, %v; the library has %q, %v", got, err, want, wantErr)
		}
	})
}
