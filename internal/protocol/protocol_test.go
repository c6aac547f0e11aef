package protocol_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/tfprotov5"
	"github.com/tfpool/tfpool/tfprotov6"
)

var services = map[int]string{tfprotov5.Version: tfprotov5.Service, tfprotov6.Version: tfprotov6.Service}

func rpcsOf(t *testing.T, service string) protoreflect.MethodDescriptors {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service))
	descriptor, ok := found.(protoreflect.ServiceDescriptor)
	if !ok {
		t.Fatal(err)
	}
	return descriptor.Methods()
}

// This fails when terraform-plugin-go gains or renames a method.
func TestEveryMethodHasTheSameKindInBothVersions(t *testing.T) {
	kindOfRequest := map[protoreflect.Name]protocol.Kind{}
	for version, service := range services {
		rpcs := rpcsOf(t, service)
		for i := range rpcs.Len() {
			rpc := rpcs.Get(i)
			kind := protocol.ByVersion(version).Method("/" + service + "/" + string(rpc.Name())).Kind
			request := rpc.Input().Parent().Name()
			// This reads the descriptors, and would never return if a request could hold itself.
			if err := protocol.ByVersion(version).Method("/"+service+"/"+string(rpc.Name())).Strings(nil, nil); err != nil {
				t.Errorf("%s: %v", rpc.FullName(), err)
			}
			if other, seen := kindOfRequest[request]; kind == protocol.Unknown || seen && other != kind {
				t.Errorf("%s has kind %d", rpc.FullName(), kind)
			}
			kindOfRequest[request] = kind
		}
	}
}

func TestTypesAndStringsAreFoundInRequests(t *testing.T) {
	for version, service := range services {
		for name, text := range map[protoreflect.Name]string{
			"ApplyResourceChange":  `type_name: "t" planned_private: "no" prior_state {msgpack: "\xa1a"} config {json: '["b"]'}`,
			"ImportResourceState":  `type_name: "t" id: "a" identity {identity_data {msgpack: "\xa1b"}}`,
			"UpgradeResourceState": `type_name: "t" raw_state {json: '"a"' flatmap {key: "no" value: "b"}}`,
			"MoveResourceState":    `source_type_name: "no" target_type_name: "t" source_state {json: '["a", "b"]'}`,
			"InvokeAction":         `action_type: "t" config {msgpack: "\x92\xa1a\xa1b"}`,
		} {
			message := dynamicpb.NewMessage(rpcsOf(t, service).ByName(name).Input())
			if err := prototext.Unmarshal([]byte(text), message); err != nil {
				t.Fatal(err)
			}
			request, _ := proto.Marshal(message)
			method := protocol.ByVersion(version).Method("/" + service + "/" + string(name))
			var found []string
			err := method.Strings(request, func(s protocol.String) { found = append(found, string(s.Text)) })
			if slices.Sort(found); err != nil || !slices.Equal(found, []string{"a", "b"}) || method.TypeName(request) != "t" {
				t.Errorf("%s: type %q, strings %q, %v", method.Path, method.TypeName(request), found, err)
			}
		}
	}
}
