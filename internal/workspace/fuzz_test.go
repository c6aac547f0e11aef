package workspace

import (
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/hclfile"
)

// A file that is not parsed must have none of the blocks that parsing would find.
func FuzzModule(f *testing.F) {
	f.Add("terraform {\n required_providers {\n a = { source = \"b/a\", version = \"< 5\" }\n c = 1\n}\n}")
	f.Add("/* a\n*/ provider \"a\" {\n version = \"1\"\n alias = \"b\"\n}")
	f.Add("\ufeffmodule m {}\nresource a b {\n provider = a\n}")
	f.Fuzz(func(t *testing.T, source string) {
		body, err := hclfile.Parse("x.tf", []byte(source))
		if err != nil {
			return
		}
		found := &facts{required: map[string]requirement{}, blockVersions: map[providerBlock]string{}}
		_ = found.readBlocks(body)
		if len(found.required)+len(found.calls)+len(found.blocks) > 0 && !mayHaveBlocksOfInterest([]byte(source)) {
			t.Errorf("missed %+v", found)
		}
	})
}

// No text may cause a panic, or an error that quotes it: the file holds tokens.
func FuzzCLIConfig(f *testing.F) {
	f.Add(`provider_installation { dev_overrides { "a/b" = "/x" } filesystem_mirror { path = "/y" include = ["a/*"] } }`)
	f.Add(`{"provider_installation": [{"direct": [{"exclude": ["a/b"]}]}], "plugin_cache_dir": "x"}`)
	f.Add(`credentials "host" { token = "secret`)
	f.Fuzz(func(t *testing.T, source string) {
		var config cliConfig
		if err := config.parse("rc", []byte(source)); err != nil && strings.Contains(err.Error(), "secret") {
			t.Error(err)
		}
		if config.blocks == 0 && (config.methods > 0 || slices.ContainsFunc(config.overrides, func(o override) bool { return o.obeyed })) {
			t.Errorf("%+v comes from no provider_installation block", config)
		}
	})
}

// The HCL 1 library panics on each of these, in two cases with the text in its message.
func TestACLIConfigThatTheLibraryPanicsOnIsAnErrorThatQuotesNothing(t *testing.T) {
	for name, source := range map[string]string{
		"JSON that ends inside an escape": `{"secret\66`,
		"a bad escape in a key":           `"secret\400" = 1`,
		"a bad escape in a value":         `unknown = "secret\400"`,
	} {
		const want = "the dev_overrides in rc cannot be read"
		if err := new(cliConfig).parse("rc", []byte(source)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}
