package workspace

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"path/filepath"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/hcl/v2"

	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

// MaxModuleFileSize is the largest configuration file that is parsed.
const MaxModuleFileSize = 16 << 20

// facts are what one file says about providers and modules. They do not change once read.
type facts struct {
	// required is keyed by local name.
	required map[string]requirement
	// blockVersions holds the old "version" argument of provider blocks.
	blockVersions map[providerBlock]string
	calls         []string
	runsCommands  bool
}

type requirement struct{ source, version string }

type providerBlock struct{ name, alias string }

type fileKey struct {
	digest    [sha256.Size]byte
	extension string
}

// parsed saves parsing the same modules for every run and every workspace.
var parsed, _ = lru.New[fileKey, *facts](8192)

func readFile(path string) (*facts, error) {
	source, err := safefile.Read(path, MaxModuleFileSize)
	if err != nil {
		return nil, err
	}
	key := fileKey{sha256.Sum256(source), filepath.Ext(path)}
	if known, ok := parsed.Get(key); ok {
		return known, nil
	}
	body, err := hclfile.Parse(path, source)
	if err != nil {
		return nil, err
	}
	f := &facts{required: map[string]requirement{}, blockVersions: map[providerBlock]string{}, runsCommands: bytes.Contains(source, []byte("local-exec"))}
	if err := f.readBlocks(body); err != nil {
		return nil, err
	}
	parsed.Add(key, f)
	return f, nil
}

var (
	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"}, {Type: "provider", LabelNames: []string{"name"}}, {Type: "module", LabelNames: []string{"name"}},
	}}
	terraformSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "required_providers"}}}
	providerSchema  = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "version"}, {Name: "alias"}}}
)

func (f *facts) readBlocks(body hcl.Body) error {
	content, _, problems := body.PartialContent(fileSchema)
	err := hclfile.Problem(problems)
	for _, block := range content.Blocks {
		switch block.Type {
		case "module":
			f.calls = append(f.calls, block.Labels[0])
		case "provider":
			err = errors.Join(err, f.readProvider(block))
		default:
			err = errors.Join(err, f.readTerraform(block))
		}
	}
	return err
}

func (f *facts) readProvider(block *hcl.Block) (err error) {
	content, _, problems := block.Body.PartialContent(providerSchema)
	version := content.Attributes["version"]
	if version == nil || problems.HasErrors() {
		return hclfile.Problem(problems)
	}
	key := providerBlock{name: block.Labels[0]}
	if alias := content.Attributes["alias"]; alias != nil {
		key.alias, _ = hclfile.Constant(alias.Expr)
	}
	f.blockVersions[key], err = hclfile.Constant(version.Expr)
	return err
}

func (f *facts) readTerraform(block *hcl.Block) error {
	content, _, problems := block.Body.PartialContent(terraformSchema)
	err := hclfile.Problem(problems)
	for _, required := range content.Blocks {
		attributes, problems := required.Body.JustAttributes()
		err = errors.Join(err, hclfile.Problem(problems))
		for name, attribute := range attributes {
			entry, entryErr := readRequirement(attribute.Expr)
			f.required[name], err = entry, errors.Join(err, entryErr)
		}
	}
	return err
}

// readRequirement takes the pairs one by one, since configuration_aliases is no constant.
func readRequirement(expression hcl.Expression) (r requirement, err error) {
	pairs, problems := hcl.ExprMap(expression)
	if problems.HasErrors() { // the old form: a version alone
		r.version, err = hclfile.Constant(expression)
		return r, err
	}
	for _, pair := range pairs {
		var fieldErr error
		switch name, _ := hclfile.Constant(pair.Key); name {
		case "source":
			r.source, fieldErr = hclfile.Constant(pair.Value)
		case "version":
			r.version, fieldErr = hclfile.Constant(pair.Value)
		}
		err = errors.Join(err, fieldErr)
	}
	return r, err
}
