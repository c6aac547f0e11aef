// Package workspace reads a workspace as the CLI does: its lock file, modules, version
// constraints and development overrides, and so which provider packages it uses.
package workspace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

// MaxRecordSize is the limit for each of the records that init writes.
const MaxRecordSize = 64 << 20

// Dir is the workspace that a caller stands in.
type Dir struct{ *caller.Caller }

// DataPath names something in the directory that init fills.
func (d Dir) DataPath(name string) string {
	return d.Path(cmp.Or(d.Env.Get("TF_DATA_DIR"), ".terraform") + string(filepath.Separator) + name)
}

// Module is an installed module. Key is the names of the calls that lead to it, joined by dots.
type Module struct{ Key, Dir string }

type moduleManifest struct{ Modules []Module }

// Modules lists the installed modules, which may include some that are no longer called.
func (d Dir) Modules() ([]Module, error) {
	manifest, err := readRecord[moduleManifest](d.DataPath("modules/modules.json"))
	return manifest.Modules, err
}

// PortableManifest returns the list of installed modules with absolute directories, or nil if there is none.
func (d Dir) PortableManifest() ([]byte, error) {
	manifest, err := readRecord[wholeManifest](d.DataPath("modules/modules.json"))
	if err != nil || len(manifest.Modules) == 0 {
		return nil, err
	}
	for _, module := range manifest.Modules {
		if module["Key"] != "" {
			module["Dir"] = d.Path(module["Dir"])
		}
	}
	return json.Marshal(manifest)
}

type wholeManifest struct{ Modules []map[string]string }

// PackagePath returns where the CLI expects a locked provider.
func (d Dir) PackagePath(locked LockEntry) string {
	return d.DataPath(filepath.Join("providers", locked.Address, locked.Version, Platform))
}

// Packages lists all that are installed, in the form of PackagePath.
func (d Dir) Packages() (dirs []string) {
	names, _ := fs.Glob(os.DirFS(d.DataPath("providers")), "*/*/*/*/"+Platform)
	for _, name := range names {
		dirs = append(dirs, d.DataPath("providers/"+name))
	}
	return dirs
}

// StateRecord says where the state is. Neither field is set for the default place.
type StateRecord struct {
	Backend *struct {
		Type   string
		Config json.RawMessage
	}
	StateStore *struct {
		Provider struct{ Source string }
	} `json:"state_store"`
}

// StateRecord returns what init has recorded.
func (d Dir) StateRecord() (StateRecord, error) {
	return readRecord[StateRecord](d.DataPath("terraform.tfstate"))
}

// Selected returns the name of the CLI workspace in use.
func (d Dir) Selected() (string, error) {
	if name := d.Env.Get("TF_WORKSPACE"); name != "" {
		return name, nil
	}
	name, err := safefile.Read(d.DataPath("environment"), MaxRecordSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return cmp.Or(strings.TrimSpace(string(name)), "default"), nil
}

// Files lists the files of dir that the CLI would load, sorted. A missing directory has none.
func (d Dir) Files(dir string, extensions []string) (paths []string, err error) {
	dir = d.Path(cmp.Or(dir, "."))
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		hasExtension := slices.ContainsFunc(extensions, func(extension string) bool { return strings.HasSuffix(name, extension) })
		if hasExtension && !entry.IsDir() && !strings.HasPrefix(name, ".") { // editors' lock files start with a dot
			paths = append(paths, dir+string(filepath.Separator)+name)
		}
	}
	return paths, err
}

// readRecord decodes one of the CLI's own files. A missing one is the zero value.
func readRecord[T StateRecord | moduleManifest | wholeManifest](path string) (decoded T, err error) {
	data, err := safefile.Read(path, MaxRecordSize)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return decoded, nil
	} else if err != nil {
		return decoded, err
	}
	if json.Unmarshal(bytes.TrimPrefix(data, hclfile.ByteOrderMark), &decoded) != nil {
		return decoded, fmt.Errorf("%s is not in a format that tfpool knows", path)
	}
	return decoded, nil
}
