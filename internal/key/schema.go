package key

import (
	"archive/zip"
	"os"
	"slices"
	"strings"
)

// maxSchemaFiles is the most files of a directory that are hashed for a schema's key.
const maxSchemaFiles = 100

// ownedByCLI are the endings of the files that the CLI reads or writes itself.
var ownedByCLI = []string{".tf", ".tofu", ".tf.json", ".tofu.json", ".hcl", ".tfvars", ".tfvars.json", ".tfstate", ".backup", ".lock.info", ".log", ".md"}

// Schema is the key of a schema reply. It holds no directory's name. With byFiles, it
// holds the files in the caller's directory that are not the CLI's, since a few
// providers read their schema from one. It returns "" if there are too many of those.
func (h Hasher) Schema(r *Reader, byFiles bool, method string, request []byte) string {
	c := r.read(Portable, nil)
	if byFiles {
		entries, err := os.ReadDir(r.caller.Dir)
		entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
			return entry.IsDir() || slices.ContainsFunc(ownedByCLI, func(ending string) bool { return strings.HasSuffix(entry.Name(), ending) })
		})
		if err != nil || len(entries) > maxSchemaFiles {
			return ""
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, entry := range entries {
			if f := r.look(entry.Name()); f.regular() && !isSavedPlan(r.caller.Path(f.name)) {
				c.arguments = append(c.arguments, f)
			}
		}
		h = h.Within("by files")
	}
	return h.Reply(c, method, request)
}

func isSavedPlan(path string) bool {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer func() { _ = archive.Close() }()
	return slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Name == "tfplan" })
}
