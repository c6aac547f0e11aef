package catalog

import (
	"debug/elf"
	"path/filepath"
	"regexp"

	lru "github.com/hashicorp/golang-lru/v2"
)

const semantic = `(\d+\.\d+\.\d+(?:-[0-9A-Za-z.-]+)?)`

// The directory comes first, since that is what the CLI goes by.
var versionPlaces = []*regexp.Regexp{
	regexp.MustCompile(`/` + semantic + `/[a-z]+_[a-z0-9]+/[^/]+$`),
	regexp.MustCompile(`/terraform-provider-[^/]*_v` + semantic + `(?:_x\d)?$`),
}

// VersionIn returns the version that a provider's path shows, or "".
func VersionIn(path string) string {
	path, _ = filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(path)
	for _, name := range []string{path, resolved} {
		for _, place := range versionPlaces {
			if match := place.FindStringSubmatch(name); match != nil {
				return match[1]
			}
		}
	}
	return ""
}

var compared, _ = lru.New[string, *Executable](4096) // only a size below one is an error

// DiffersFrom reports whether path is surely another program. A script may launch any.
func (f *Executable) DiffersFrom(path string) bool {
	program, err := elf.Open(f.Path)
	if err != nil {
		return false
	}
	_ = program.Close()
	path, _ = filepath.EvalSymlinks(path)
	other := &Executable{Path: path}
	if known, ok, _ := compared.PeekOrAdd(path, other); ok {
		other = known
	}
	ours, ourErr := f.Current()
	theirs, theirErr := other.Current()
	return ourErr == nil && theirErr == nil && ours.Digest != theirs.Digest
}
