//go:build !race

package trim

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/limittest"
	"github.com/tfpool/tfpool/internal/safefile"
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

func TestLargeFilesAreScannedUpToTheirLimits(t *testing.T) {
	within := func(err error) bool {
		if err != nil && !errors.Is(err, safefile.ErrTooLarge) {
			t.Error(err)
		}
		return err == nil
	}
	for name, limit := range map[string]int{"main.tf": 64 << 20, "terraform.tfstate": 1 << 30} {
		limittest.BothSides(t, name, limit, 1<<20, func(size int) bool {
			dir := t.TempDir()
			limittest.Sparse(t, dir+"/"+name, state, size)
			types, err := Scan(&caller.Caller{Dir: dir, Started: time.Now().Add(time.Hour)}, cli.Command{Name: "plan"}, nil)
			return within(err) && types.Words["a_b"]
		})
	}
	limittest.BothSides(t, "distinct words", 1<<20, 256<<20, func(count int) bool {
		var text []byte
		for i := range count {
			text = fmt.Appendln(text, i)
		}
		s := newScanner(nil, cli.Command{})
		return within(s.scanWithin("main.tf", strings.NewReader(string(text)), MaxConfigFile, s.configFile))
	})
	limittest.BothSides(t, "all files together", 4<<30, 1<<20, func(size int) bool {
		s, discard := newScanner(nil, cli.Command{}), func(_ string, contents io.Reader) error {
			_, err := io.Copy(io.Discard, contents)
			return err
		}
		var err error
		for ; size > 0 && err == nil; size -= MaxStateFile {
			err = s.scanWithin("state", io.LimitReader(endless{}, int64(min(size, MaxStateFile))), MaxStateFile, discard)
		}
		return within(err)
	})
}

// endless claims to fill every buffer, which takes no time.
type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }
