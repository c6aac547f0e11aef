package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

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
	// Constraints are only a record for people.
	Constraints string
	Hashes      []string
}

// Pins reports whether two entries choose the same packages. The CLI writes the file only if some entry does not.
func (e LockEntry) Pins(other LockEntry) bool {
	return e.Version == other.Version && slices.Equal(Union(e.Hashes), Union(other.Hashes))
}

// Union returns hashes in the order of a lock file, each once.
func Union(hashes ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(hashes...))))
}

var (
	lockFileSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"address"}}}}
	lockEntrySchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "version", Required: true}, {Name: "constraints"}, {Name: "hashes"}}}
)

// ReadLockFile returns the entries of a lock file. A missing file has none.
func ReadLockFile(path string) ([]LockEntry, error) {
	source, err := safefile.Read(path, MaxLockFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return ParseLockFile(path, source)
}

// ParseLockFile takes the path only for its errors.
func ParseLockFile(path string, source []byte) ([]LockEntry, error) {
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
	if constraints := content.Attributes["constraints"]; constraints != nil {
		entry.Constraints, _ = hclfile.Constant(constraints.Expr) // the CLI reports what is wrong with them
	}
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

// FormatLockFile lays entries out as the CLI does, under a header of comment lines.
func FormatLockFile(header []byte, entries []LockEntry) []byte {
	text := slices.Clone(header)
	byParts := func(a, b LockEntry) int {
		return slices.Compare(strings.Split(a.Address, "/"), strings.Split(b.Address, "/"))
	}
	for _, e := range slices.SortedFunc(slices.Values(entries), byParts) {
		text = fmt.Appendf(text, "\nprovider %q {\n", e.Address)
		if e.Constraints == "" {
			text = fmt.Appendf(text, "  version = %q\n", e.Version)
		} else {
			text = fmt.Appendf(text, "  version     = %q\n  constraints = %q\n", e.Version, e.Constraints)
		}
		if len(e.Hashes) > 0 {
			text = append(text, "  hashes = [\n"...)
			for _, hash := range Union(e.Hashes) {
				text = fmt.Appendf(text, "    %q,\n", hash)
			}
			text = append(text, "  ]\n"...)
		}
		text = append(text, "}\n"...)
	}
	return text
}
