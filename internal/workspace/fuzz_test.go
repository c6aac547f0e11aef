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
		if config.blocks == 0 && (len(config.methods) > 0 || slices.ContainsFunc(config.overrides, func(o override) bool { return o.obeyed })) {
			t.Errorf("%+v comes from no provider_installation block", config)
		}
	})
}
