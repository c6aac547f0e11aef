//go:build !race

package trim

import (
	"strings"
	"testing"
)

func TestWhatCannotBeReadMeansTheWholeSchema(t *testing.T) {
	for _, test := range []struct {
		line   string
		files  files
		reason string
	}{
		{"providers schema -json", nil, "every type"},
		{"stacks plan", nil, "not one that tfpool knows"},
		{"import -config=elsewhere a_b.x id", nil, "the import"},
		{"plan -no-color directory", nil, "an argument"},
		{"test", nil, "no test files"},
		{"test -json -verbose", nil, "every type"},
		{"plan", files{"main.tf": edited}, "after the run began"},
		{"test", files{"a.tftest.hcl": `run "a" { backend "s3" {} }`}, "keep state"},
		{"plan", files{".terraform/terraform.tfstate": remote}, "no s3 here"},
		{"plan", files{".terraform/terraform.tfstate": remote, "../s3": state, "main.tofu": `key_provider "a" "b" {}`}, "encrypted"},
		{"plan", files{".terraform/terraform.tfstate": `{"state_store": {}}`}, "state store"},
		{"plan", files{".terraform/modules/modules.json": "{secret"}, "modules.json is not in a format"},
		{"plan", files{"terraform.tfstate": `{"encrypted_data": "secret"}`}, "encrypted"},
		{"plan", files{"terraform.tfstate": huge}, "size limit of 1.0 GiB"},
		{"plan", files{"main.tf": huge}, "size limit of 64 MiB"},
		{"plan", files{"main.tf": fifo}, "not a regular file"},
		{"apply saved", files{"saved": fifo}, "not a regular file"},
		{"apply saved", nil, "no such file"},
		{"apply saved", files{"saved": zipped(files{"other": ""})}, "not a saved plan"},
		{"apply saved", files{"saved": zipped(files{"tfstate": "", "tfconfig/a.tf": strings.Repeat(" ", MaxConfigFile+1)})}, "size limit"},
	} {
		if _, err := scan(t, test.line, test.files); err == nil || !strings.Contains(err.Error(), test.reason) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s, want %q: %v", test.line, test.reason, err)
		}
	}
}
