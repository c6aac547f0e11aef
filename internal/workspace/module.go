package workspace

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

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
	// blocks holds, for each provider block, its local name and the names that are set in it.
	blocks []blockSettings
	mentions
}

// mentions are found by searching the text, so a comment can set one too.
type mentions struct {
	// RunsCommands is set if there may be a local-exec provisioner.
	RunsCommands bool
	// RunsInitByPath is set if such a provisioner may run init without looking the CLI up on PATH.
	RunsInitByPath bool
	// NamesDescriptor is set if a path such as /dev/fd/3 may be used.
	NamesDescriptor bool
}

func (m mentions) or(other mentions) mentions {
	return mentions{m.RunsCommands || other.RunsCommands, m.RunsInitByPath || other.RunsInitByPath, m.NamesDescriptor || other.NamesDescriptor}
}

// initByPath matches "init" after the path of a CLI, or after a variable that may hold one.
var initByPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(/(terraform|tofu)[0-9.]*|\}|\$\w+)[\\"']* +(-chdir\S* +)?init\b`)
})

type blockSettings struct {
	localName string
	names     []string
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
	has := func(text string) bool { return bytes.Contains(source, []byte(text)) }
	f := &facts{
		required: map[string]requirement{}, blockVersions: map[providerBlock]string{},
		mentions: mentions{RunsCommands: has("local-exec"), NamesDescriptor: has("/dev/fd/")},
	}
	f.RunsInitByPath = f.RunsCommands && initByPath().Match(source)
	if key.extension == ".json" || mayHaveBlocksOfInterest(source) {
		if err := hclfile.ParseInParts(path, source, fileSchema, f.readBlocks); err != nil {
			return nil, err
		}
	}
	parsed.Add(key, f)
	return f, nil
}

// mayHaveBlocksOfInterest saves parsing the files that hold only resources, variables and
// outputs, which are most of a configuration. A block begins a line, or follows a comment.
func mayHaveBlocksOfInterest(source []byte) bool {
	for line := range bytes.Lines(bytes.TrimPrefix(source, hclfile.ByteOrderMark)) {
		for part := range bytes.SplitSeq(line, []byte("*/")) {
			for _, header := range fileSchema.Blocks {
				rest, found := bytes.CutPrefix(bytes.TrimSpace(part), []byte(header.Type))
				if found && !bytes.HasPrefix(bytes.TrimSpace(rest), []byte("=")) && !bytes.HasPrefix(rest, []byte("s")) {
					return true
				}
			}
		}
	}
	return false
}

// namesIn lists the attributes and blocks that a body sets.
func namesIn(body hcl.Body) []string {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		attributes, _ := body.JustAttributes()
		return slices.Collect(maps.Keys(attributes))
	}
	names := slices.Collect(maps.Keys(native.Attributes))
	for _, block := range native.Blocks {
		names = append(append(names, block.Type), block.Labels...) // a dynamic block has its name as a label
	}
	return names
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
	f.blocks = append(f.blocks, blockSettings{block.Labels[0], namesIn(block.Body)})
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
