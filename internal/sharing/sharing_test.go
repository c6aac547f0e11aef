package sharing

import (
	"testing"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/trim"
	"github.com/tfpool/tfpool/tfprotov6"
)

func method(name string) *protocol.Method {
	return protocol.ByVersion(tfprotov6.Version).Method("/" + tfprotov6.Service + "/" + name)
}

func TestWhoShares(t *testing.T) {
	aws, external, vault, unknown := profile.Builtin("hashicorp/aws"), profile.Builtin("hashicorp/external"), profile.Builtin("hashicorp/vault"), profile.Profile{}
	for name, test := range map[string]struct {
		facts Facts
		want  Decision
	}{
		"a plan":                    {Facts{Profile: &aws}, Decision{Shared, OnlyReads}},
		"an apply":                  {Facts{Profile: &aws, MayWrite: true}, Decision{Private, MayWrite}},
		"a write in a plan":         {Facts{Profile: &aws, Method: method("ApplyResourceChange")}, Decision{Private, MayWrite}},
		"an apply under all":        {Facts{Profile: &unknown, MayWrite: true, Share: AmongAll}, Decision{Shared, ShareAll}},
		"a token that runs out":     {Facts{Profile: &vault, MayWrite: true, Share: AmongAll}, Decision{Private, MayWrite}},
		"an unknown provider":       {Facts{Profile: &unknown}, Decision{Private, NotVouched}},
		"a helper":                  {Facts{Profile: &aws, Share: AmongAll, Context: &key.Context{Helper: true}}, Decision{Private, Helper}},
		"a helper before Configure": {Facts{Profile: &aws, Blank: true, Context: &key.Context{Helper: true}}, Decision{Shared, OnlyReads}},
		"a metadata service":        {Facts{Profile: &aws, Context: &key.Context{NoLogin: true}}, Decision{Private, NoLogin}},
		"a token that is read":      {Facts{Profile: &aws, TypeName: "aws_eks_cluster_auth"}, Decision{Private, PrivateType}},
		"a token that will be read": {Facts{Profile: &aws, Declared: []trim.Declaration{{Block: "data", Type: "aws_eks_cluster_auth"}}}, Decision{Private, PrivateType}},
		"a secret that may lease":   {Facts{Profile: &vault, Method: method("ReadDataSource"), TypeName: "vault_generic_secret"}, Decision{Private, PrivateType}},
		"a secret that is managed":  {Facts{Profile: &vault, Method: method("ReadResource"), TypeName: "vault_generic_secret"}, Decision{Shared, OnlyReads}},
		"an ephemeral resource":     {Facts{Profile: &aws, Method: method("OpenEphemeralResource")}, Decision{Private, HoldsState}},
		"a stream":                  {Facts{Profile: &aws, Method: method("ListResource")}, Decision{Private, Unconfirmable}},
		"a second attempt":          {Facts{Profile: &aws, Retry: BadNews}, Decision{Private, BadNews}},
		"external":                  {Facts{Profile: &external, BeforeStart: true}, Decision{LeftToCLI, Unpooled}},
		"external, once dialled":    {Facts{Profile: &external, Share: AmongAll}, Decision{Private, ProfilePrivate}},
		"a wrapper":                 {Facts{Profile: &aws, BeforeStart: true, Unservable: Wrapper}, Decision{LeftToCLI, Wrapper}},
	} {
		if got := Decide(test.facts); got != test.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
