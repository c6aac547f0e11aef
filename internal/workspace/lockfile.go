package workspace

import (
	"errors"
	"io/fs"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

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
	Address string   `hcl:"address,label"`
	Version string   `hcl:"version"`
	Hashes  []string `hcl:"hashes,optional"`
	Rest    hcl.Body `hcl:",remain"`
}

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
	var file struct {
		Entries []LockEntry `hcl:"provider,block"`
		Rest    hcl.Body    `hcl:",remain"`
	}
	err = hclfile.Problem(gohcl.DecodeBody(body, nil, &file))
	return file.Entries, err
}
