package key

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	ctymsgpack "github.com/zclconf/go-cty/cty/msgpack"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/tfprotov5"
)

var (
	validateProvider = protocol.ByVersion(tfprotov5.Version).MethodOf(protocol.ValidateProvider)
	validateResource = protocol.ByVersion(tfprotov5.Version).MethodOf(protocol.Validate)
)

// blockRequest encodes a provider block, given in JSON, as the CLI does.
func blockRequest(t *testing.T, block string) []byte {
	var value ctyjson.SimpleJSONValue
	check(t, json.Unmarshal([]byte(block), &value))
	typed, err := cty.Transform(value.Value, func(_ cty.Path, v cty.Value) (cty.Value, error) {
		if v.IsNull() {
			return cty.NullVal(cty.String), nil
		}
		return v, nil
	})
	check(t, err)
	packed, err := ctymsgpack.Marshal(typed, typed.Type())
	check(t, err)
	return protocol.AppendBytes(nil, 1, protocol.AppendBytes(nil, 1, packed))
}

func isLocal(key cache.Key) bool { return strings.HasPrefix(string(key), "local-") }

func TestAValidationsKeyHoldsOnlyWhatTheValidationReads(t *testing.T) {
	home := t.TempDir()
	key := func(block string, env ...string) cache.Key {
		return Replies{Listed: true}.Validation(run{env: env}.context(t, home), validateProvider, blockRequest(t, block))
	}
	empty := key(`{"region": null, "default_tags": []}`)
	for block, want := range map[string]struct{ equal, local bool }{
		`{"access_key": "a", "secret_key": "b", "region": "c"}`:                   {true, false},
		`{"default_tags": [{"tags": {"unit": "a"}}], "endpoints": [{"s3": "x"}]}`: {true, false},
		`{"skip_metadata_api_check": "true"}`:                                     {true, false},
		`{"skip_metadata_api_check": "perhaps"}`:                                  {false, true},
		`{"default_tags": [{"tags": {}}, {"tags": {}}]}`:                          {false, false},
		`{"ignore_tags": [{"keys": [null]}]}`:                                     {false, false},
		`{"assume_role": [{}]}`:                                                   {false, false},
		`{"assume_role": [{"role_arn": "a"}]}`:                                    {false, false},
		`{"assume_role": [{"external_id": "secret"}]}`:                            {false, true},
		`{"from_a_newer_version": 1}`:                                             {false, true},
	} {
		if got := key(block, "AWS_SECRET_ACCESS_KEY=secret", "CI_JOB_ID=7"); (got == empty) != want.equal || isLocal(got) != want.local {
			t.Errorf("%s: equal: %t, local: %t", block, got == empty, isLocal(got))
		}
	}
	if key(`{"assume_role": [{"role_arn": "a"}, {}]}`) == key(`{"assume_role": [{}, {"role_arn": "a"}]}`) {
		t.Error("a value passed for another element's")
	}
}

func TestWithoutAListEveryVariableCountsAndTheKeyIsLocal(t *testing.T) {
	home := t.TempDir()
	key := func(env ...string) cache.Key {
		return Replies{}.Schema(run{env: env}.reader(t, home), false, validateProvider, nil)
	}
	if set := key("AWS_SESSION_TOKEN=1"); set != key("AWS_SESSION_TOKEN=2") || set == key() || set == key("AWS_SESSION_TOKEN=") {
		t.Error("a secret does not count as set or unset")
	}
	if key("A=1") == key("A=2") || !isLocal(key()) {
		t.Error("a variable does not count, or could be guessed from the key")
	}
}

func TestARepliesKeyHoldsTheFilesThatItsRequestNames(t *testing.T) {
	home := t.TempDir()
	key := func(contents string) cache.Key {
		c := run{files: files{"~/a": contents}}.reader(t, home).ReadForCall(Portable, "t", stringsOf(t, `"~/a"`))
		return Replies{Listed: true}.Validation(c, validateResource, nil)
	}
	if first := key("1"); first == key("2") || first != key("1") || !isLocal(first) {
		t.Error("the file does not count by its contents")
	}
}
