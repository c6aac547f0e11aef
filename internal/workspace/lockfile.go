package workspace

import (
	"errors"
	"io/fs"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

const (
	// LockFileName is the file's name in the root module.
	LockFileName = ".terraform.lock.hcl"
	// MaxLockFileSize is room for about a thousand providers.
	MaxLockFileSize = 4 << 20
)

// LockEntry pins one provider.
type LockEntry struct {
	// Address includes the registry's host.
	Address string
	Version string
	Hashes  []string
}

var (
	lockFileSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"address"}}}}
	lockEntrySchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "version", Required: true}, {Name: "hashes"}}}
)

// ReadLockFile returns the entries of a lock file. A missing file has none.
func ReadLockFile(path string) ([]LockEntry, error) {
	source, err := safefile.Read(path, MaxLockFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	body, err := hclfile.Parse(path, source)
	if err != nil {
		return nil, err
	}
	content, _, problems := body.PartialContent(lockFileSchema)
	if problems.HasErrors() {
		return nil, hclfile.Problem(problems)
	}
	entries := make([]LockEntry, len(content.Blocks))
	for i, block := range content.Blocks {
		if entries[i], err = readLockEntry(block); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func readLockEntry(block *hcl.Block) (entry LockEntry, err error) {
	content, _, problems := block.Body.PartialContent(lockEntrySchema)
	if problems.HasErrors() {
		return entry, hclfile.Problem(problems)
	}
	entry.Address = block.Labels[0]
	if entry.Version, err = hclfile.Constant(content.Attributes["version"].Expr); err != nil || content.Attributes["hashes"] == nil {
		return entry, err
	}
	hashes, problems := hcl.ExprList(content.Attributes["hashes"].Expr)
	for _, expression := range hashes {
		hash, err := hclfile.Constant(expression)
		if err != nil {
			return entry, err
		}
		entry.Hashes = append(entry.Hashes, hash)
	}
	return entry, hclfile.Problem(problems)
}
