package audit

import (
	"bytes"
	"cmp"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/safefile"
)

// sortedFiles are a provider's files, without the system's and those of its own package.
type sortedFiles struct {
	// Held are those that exist and that a key holds. Unheld are those that a provider block would have to list.
	held, unheld []string
	// sought are the names of the programs that it looked for on PATH and did not run.
	sought                           []string
	withheld                         int
	usedDirectory, callUsedDirectory bool
}

func sortFiles(r *record, here *caller.Caller) (s sortedFiles) {
	temp := filepath.Clean(cmp.Or(here.Env.Get("TMPDIR"), "/tmp"))
	for _, path := range slices.Sorted(maps.Keys(r.evidence.Files)) {
		file, inDir := r.evidence.Files[path], isWithin(path, here.Dir)
		if isSystemFile(path) && !inDir || isInPackage(path, r.program) || file.Temporary && filepath.Dir(path) == temp {
			continue
		}
		s.usedDirectory = s.usedDirectory || inDir
		switch name := filepath.Base(path); {
		case r.holds(path):
			if file.Found {
				s.held = append(s.held, path)
			}
		case !file.Unasked:
			s.callUsedDirectory = s.callUsedDirectory || inDir
		case !inDir && isOnPath(path, here) && (!file.Found || isProgram(path)):
			ran := slices.ContainsFunc(r.evidence.Programs, func(program string) bool { return filepath.Base(program) == name })
			if !ran && !slices.Contains(s.sought, name) {
				s.sought = append(s.sought, name)
			}
		default:
			s.unheld = append(s.unheld, path)
		}
	}
	s.withholdSecrets(r, here.Dir)
	return s
}

// longestAbsentName is above the names that programs look for, and below most keys and certificates.
const longestAbsentName = 100

// withholdSecrets takes out the absent files whose names may be contents. Many providers accept a
// key or the name of a file that holds it, and find out which they have by trying to open it.
func (s *sortedFiles) withholdSecrets(r *record, dir string) {
	var read [][]byte
	places := map[string]int{}
	for _, path := range slices.Concat(s.held, s.unheld) {
		contents, _ := safefile.Read(path, key.MaxSmallFile)
		read = append(read, contents)
		places[filepath.Base(path)]++
	}
	before := len(s.unheld)
	s.unheld = slices.DeleteFunc(s.unheld, func(path string) bool {
		if file := r.evidence.Files[path]; file.Found || file.Written {
			return false
		}
		name := strings.TrimPrefix(path, dir+"/")
		// A name that is tried in several directories is the provider's own, even if a comment mentions it.
		quoted := places[filepath.Base(path)] == 1 && slices.ContainsFunc(read, func(contents []byte) bool { return bytes.Contains(contents, []byte(name)) })
		return quoted || cannotBeListed(name) || len(filepath.Base(name)) > longestAbsentName || !filepath.IsAbs(name) && len(name) > longestAbsentName
	})
	s.withheld = before - len(s.unheld)
}

func isOnPath(path string, here *caller.Caller) bool {
	return slices.ContainsFunc(filepath.SplitList(here.Env.Get("PATH")), func(dir string) bool { return filepath.Clean(dir) == filepath.Dir(path) })
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// isInPackage reports a file of the provider's own package, whose hash is in the key.
func isInPackage(path, program string) bool {
	resolved, err := filepath.EvalSymlinks(program)
	return isWithin(path, filepath.Dir(program)) || err == nil && isWithin(path, filepath.Dir(resolved))
}

func isWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
