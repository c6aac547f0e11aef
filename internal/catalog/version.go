package catalog

import (
	"path/filepath"
	"regexp"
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

// differsFrom reports whether path is surely another program. A script may launch any.
func (f *Executable) differsFrom(path string) bool {
	ours, ourErr := f.Current()
	if ourErr != nil || !ours.Compiled {
		return false
	}
	theirs, theirErr := (&Executable{Path: path, hasher: f.hasher}).Current()
	return theirErr == nil && ours.Digest != theirs.Digest
}
