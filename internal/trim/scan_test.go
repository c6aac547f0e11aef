package trim

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type files map[string]string

// These contents stand for files that cannot be trusted.
const fifo, huge, edited = "<fifo>", "<huge>", "<edited>"

func scan(t *testing.T, line string, contents files, env ...string) (*Types, error) {
	dir := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if text == fifo {
			check(t, syscall.Mkfifo(path, 0o644))
			continue
		}
		check(t, os.WriteFile(path, []byte(text), 0o644))
		if text == huge {
			check(t, os.Truncate(path, 10<<30))
		}
	}
	c := &caller.Caller{Dir: dir, Env: environ.New(env), Started: time.Now()}
	if contents["main.tf"] == edited {
		c.Started = c.Started.Add(-time.Minute)
	}
	return Scan(c, cli.ParseCommand(strings.Fields(line), c.Env), func(backend string, read func(io.Reader) error) error {
		if pulled, ok := contents["../"+backend]; ok {
			return read(strings.NewReader(pulled))
		}
		return errors.New("no " + backend + " here")
	})
}

func zipped(members files) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, text := range members {
		member, _ := writer.Create(name)
		_, _ = io.WriteString(member, text)
	}
	_ = writer.Close()
	return archive.String()
}

const (
	config = `resource "a_b" "x" {}`
	state  = `{"version": 4, "resources": [{"mode": "data", "type": "a_b", "name": "x"}]}`
	remote = `{"backend": {"type": "s3", "config": {"path": 1}}}`
)

func TestEverySourceOfTypesIsRead(t *testing.T) {
	for name, test := range map[string]struct {
		line  string
		files files
		env   []string
	}{
		"configuration":      {"plan", files{"main.tf": config}, nil},
		"OpenTofu's":         {"plan", files{"main.tofu.json": `{"resource": {"a_b": {}}}`}, nil},
		"an import block":    {"plan", files{"main.tf": `import { to = module.m["k"].a_b.x }`}, nil},
		"a module":           {"plan", files{"d/modules/modules.json": `{"Modules": [{"Dir": "m"}, {"Dir": "gone"}]}`, "m/x.tf": config}, []string{"TF_DATA_DIR=d"}},
		"a test":             {"test -test-directory t", files{"t/a.tftest.hcl": `override_resource { target = a_b.x }`}, nil},
		"a query":            {"query", files{"a.tfquery.hcl": `list "a_b" "x" {}`}, nil},
		"the state":          {"destroy", files{"terraform.tfstate": state}, nil},
		"TF_WORKSPACE":       {"plan", files{"terraform.tfstate.d/w/terraform.tfstate": state, ".terraform/environment": "other"}, []string{"TF_WORKSPACE=w"}},
		"an unlocked backup": {"plan -lock=false", files{"terraform.tfstate": "", "terraform.tfstate.backup": state}, nil},
		"a remote state":     {"plan", files{".terraform/terraform.tfstate": remote, "../s3": state}, nil},
		"-state beside it":   {"plan -state=x", files{".terraform/terraform.tfstate": remote, "../s3": "", "x": state}, nil},
		"a state to show":    {"show old", files{"old": state}, nil},
		"a plan's state":     {"apply saved", files{"saved": zipped(files{"tfstate": `{"resources": []}`, "tfstate-prev": state}), ".terraform/terraform.tfstate": remote}, nil},
		"a plan's modules":   {"graph -plan=saved", files{"saved": zipped(files{"tfstate": "", "tfconfig/m-x/a.tf": config})}, nil},
		"with no state":      {"validate", files{"main.tf": config, ".terraform/terraform.tfstate": remote, ".#main.tf": fifo}, nil},
	} {
		test.files["README.md"] = "not_code"
		if types, err := scan(t, test.line, test.files, test.env...); err != nil || !types.Words["a_b"] || types.Words["not_code"] {
			t.Errorf("%s: %v, %v", name, types, err)
		}
	}
}

func TestDeclarationsAreToldFromOtherWords(t *testing.T) {
	types, err := scan(t, "plan", files{
		"a.tf":      "\ufeffresource a_one x {\r\n  action = a_no\r\n  data\r\n  a_no\r\n}\r\n# resource \"a_no\"\ncheck \"c\" {\n\tdata \"a_two\" \"x\" {}\n}\ndata.a_no.x",
		"b.tf.json": `[{"ephemeral": [{"a_three": {}}], "locals": {"a_no": 1}}]`,
	})
	check(t, err)
	if want := []Declaration{{"resource", "a_one"}, {"data", "a_two"}, {"ephemeral", "a_three"}}; !slices.Equal(types.Declared, want) {
		t.Errorf("%v", types.Declared)
	}
}

func isTypeName(name string) bool {
	return name != "" && len(name) <= maxWord && !slices.ContainsFunc([]byte(name), func(b byte) bool { return !isWordByte(b) })
}

// The scan must find every type that the CLI's own parsers do.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		config, state, `resource "a\u005fb" "x" {}`, `data /* c */ "a\U0000005fb" x {}`, "resource\ta-b\tx{}",
		`{"resources": [{"TYPE"` + "\r\n" + `: "\u0061_b"}, {"name": "type", "type": "type"}, {"type": "c"}]}`, `\u00`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		inConfig, inState := newScanner(nil, cli.Command{}), newScanner(nil, cli.Command{})
		check(t, inConfig.configFile("main.tf", bytes.NewReader(text)))
		check(t, inConfig.configFile("main.tf.json", bytes.NewReader(text)))
		stateErr := inState.stateFile("state", iotest.OneByteReader(bytes.NewReader(text))) // so that reads end inside words and escapes

		parsed, problems := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
		if body, ok := parsed.Body.(*hclsyntax.Body); ok && !problems.HasErrors() {
			for _, block := range body.Blocks {
				if len(block.Labels) > 0 && isTypeName(block.Labels[0]) && !inConfig.Words[block.Labels[0]] {
					t.Errorf("missed %q in a configuration", block.Labels[0])
				}
			}
		}
		var decoded struct{ Resources []struct{ Type string } }
		if json.Unmarshal(text, &decoded) == nil && stateErr == nil {
			for _, resource := range decoded.Resources {
				if isTypeName(resource.Type) && !inState.Words[resource.Type] {
					t.Errorf("missed %q in a state", resource.Type)
				}
			}
		}
	})
}
