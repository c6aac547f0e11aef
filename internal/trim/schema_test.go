package trim

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/tfprotov6"
)

func entry(section protowire.Number, name string) []byte {
	return protocol.AppendBytes(nil, section, protocol.AppendBytes(nil, 1, []byte(name)))
}

var (
	provider, function, future = entry(1, ""), entry(7, "arn_parse"), entry(99, "aws_future")
	vpc, vpcData               = entry(2, "aws_vpc"), entry(3, "aws_vpc")
	whole                      = slices.Concat(provider, entry(2, "aws_subnet"), vpc, vpcData, entry(3, "aws_region"), function,
		entry(8, "aws_secret"), entry(9, "aws_subnet"), entry(11, "aws_invoke"), future)
)

func trim(declared Declaration) (Trimmed, error) {
	used := &Types{Words: map[string]bool{"aws_vpc": true, declared.Type: true}, Declared: []Declaration{declared}}
	return Schema(protocol.ByVersion(tfprotov6.Version).MethodOf(protocol.Schema), whole, used)
}

func TestOnlyUnusedTypesAreDropped(t *testing.T) {
	for _, typeName := range []string{"aws_vpc", "random_pet", "awscc_vpc_thing", "terraform_data", "x"} {
		got, err := trim(Declaration{Block: "resource", Type: typeName})
		if err != nil || !bytes.Equal(got.Reply, slices.Concat(provider, vpc, vpcData, function, future)) {
			t.Errorf("%s: %q, %v", typeName, got.Reply, err)
		}
	}
}

func TestAMistakenTypeKeepsWhatTheCLIWouldSuggest(t *testing.T) {
	for typeName, want := range map[string]struct{ suggested, lacksType bool }{
		"aws_nothing_like_it": {false, true},
		"aws_subnets":         {true, true},
		"awz_subnt":           {true, false},
		"aws_sub":             {false, true},
	} {
		got, err := trim(Declaration{Block: "resource", Type: typeName})
		if err != nil || bytes.Contains(got.Reply, []byte("aws_subnet")) != want.suggested || got.LacksType != want.lacksType || bytes.Contains(got.Reply, []byte("aws_secret")) {
			t.Errorf("%s: %+v, %v", typeName, got, err)
		}
	}
}

// Trimming may drop only unused types, and a second trimming must drop nothing more.
func FuzzSchema(f *testing.F) {
	f.Add(whole, "aws_subnets")
	f.Add(entry(2, "é\xff"), "e")
	method := protocol.ByVersion(tfprotov6.Version).MethodOf(protocol.Schema)
	f.Fuzz(func(t *testing.T, reply []byte, typeName string) {
		used := &Types{Words: map[string]bool{typeName: true}, Declared: []Declaration{{"resource", typeName}}}
		got, err := Schema(method, reply, used)
		if err != nil {
			return
		}
		check(t, protocol.WalkFields(reply, func(field protocol.Field) {
			if _, keyed := method.TypeSections()[field.Number]; (!keyed || typeNameIn(field) == typeName) && !bytes.Contains(got.Reply, field.Raw) {
				t.Errorf("dropped %q", field.Raw)
			}
		}))
		if again, err := Schema(method, got.Reply, used); err != nil || !bytes.Equal(again.Reply, got.Reply) {
			t.Errorf("%q became %q, %v", got.Reply, again.Reply, err)
		}
	})
}
