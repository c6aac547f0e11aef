package protocol

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

func TestTheLastOccurrenceCounts(t *testing.T) {
	msg := AppendBytes(AppendVarint(AppendBytes(nil, 1, []byte("old")), 2, 300), 1, []byte("new"))
	if string(LastField(msg, 1).Bytes) != "new" || LastField(msg, 2).Varint != 300 || LastField(msg, 3).Raw != nil {
		t.Errorf("misread %q", msg)
	}
	if LastField(append(msg, 0x0a, 0x05), 1).Raw != nil {
		t.Error("a malformed message has a field")
	}
}

// WalkFields must accept what the protobuf library does, and lose no byte of it.
func FuzzWalk(f *testing.F) {
	f.Add(AppendVarint(AppendBytes(nil, 1, []byte("text")), 536870911, 1<<63))
	f.Add(protowire.AppendFixed64(protowire.AppendTag(nil, 3, protowire.Fixed64Type), 7))
	f.Add([]byte{0x0b, 0x08, 0x01, 0x0c})
	f.Add([]byte{0x0a, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Add([]byte{0x00})
	f.Fuzz(func(t *testing.T, msg []byte) {
		var again []byte
		err := WalkFields(msg, func(field Field) { again = append(again, field.Raw...) })
		if err != nil && proto.Unmarshal(msg, &emptypb.Empty{}) == nil {
			t.Fatal("refused a valid message")
		}
		if !bytes.HasPrefix(msg, again) || (err == nil) != (len(again) == len(msg)) {
			t.Fatalf("walked %q, with error %v", again, err)
		}
	})
}

// No message may make a reader panic, and what tfpool writes from one must be readable.
func FuzzMessages(f *testing.F) {
	f.Add(ByVersion(5).MethodOf(ValidateProvider).Failure(&Diagnostic{Summary: "a", Detail: "b"}))
	f.Add(AppendBytes(nil, 1, AppendBytes(nil, 2, AppendBytes(AppendBytes(nil, 2, []byte("\x0a\x01a")), 3, []byte("\x0a\x01b\x18\x02")))))
	f.Fuzz(func(t *testing.T, msg []byte) {
		for _, p := range []*Protocol{ByVersion(5), ByVersion(6)} {
			validate := p.MethodOf(ValidateProvider)
			for _, m := range []*Method{validate, p.MethodOf(Configure), p.MethodOf(Schema), p.MethodOf(Read), p.MethodOf(Write)} {
				_, _, _ = m.TypeName(msg), m.Strings(msg, func(String) {}), m.ReportsGone(msg)
			}
			if validate.ReportsError(msg) && validate.FirstError(msg) == nil {
				t.Error("an error was missed")
			}
			if err := validate.Leaves(p.EmptyBlockRequest(msg), func(Leaf) {}); err != nil {
				t.Errorf("the empty block: %v", err)
			}
			if err := WalkFields(validate.WithPreparedConfig(validate.WithoutPreparedConfig(msg), msg), func(Field) {}); validate.FirstError(msg) == nil && err != nil {
				t.Errorf("the remembered reply: %v", err)
			}
		}
	})
}
