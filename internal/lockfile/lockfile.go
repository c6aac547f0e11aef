// Package lockfile reads a workspace's dependency lock file.
package lockfile

import (
	"errors"
	"io/fs"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

const (
	// Name is the file's name in the root module.
	Name = ".terraform.lock.hcl"
	// MaxSize is room for about a thousand providers.
	MaxSize = 4 << 20
)

// Entry pins one provider.
type Entry struct {
	// Address includes the registry's host.
	Address string   `hcl:"address,label"`
	Version string   `hcl:"version"`
	Hashes  []string `hcl:"hashes,optional"`
	Rest    hcl.Body `hcl:",remain"`
}

// Read returns the entries of a lock file. A missing file has none.
func Read(path string) ([]Entry, error) {
	source, err := safefile.Read(path, MaxSize)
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
		Entries []Entry  `hcl:"provider,block"`
		Rest    hcl.Body `hcl:",remain"`
	}
	err = hclfile.Problem(gohcl.DecodeBody(body, nil, &file))
	return file.Entries, err
}
