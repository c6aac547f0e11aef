package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Find returns the program that name would run if tfpool were not in its way.
// A name with a slash means that file, unless it is tfpool. Programs in tried
// are passed over.
func Find(name string, tried []string) (string, error) {
	if strings.ContainsRune(name, filepath.Separator) {
		path, err := executable(name)
		if err != nil {
			return "", fmt.Errorf("%w: name the terraform or tofu program", err)
		}
		if !IsTfpool(path) && !slices.Contains(tried, path) {
			return path, nil
		}
		name = filepath.Base(name)
	}
	candidates := OnPath(name)
	// What stands before tfpool has had its turn, and may be what called it.
	if i := slices.IndexFunc(candidates, IsTfpool); i >= 0 {
		candidates = slices.Concat(candidates[i+1:], candidates[:i])
	}
	for _, path := range candidates {
		if !IsTfpool(path) && !slices.Contains(tried, path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("no %q on PATH other than tfpool itself: install the real one, and add its directory to PATH", name)
}

// OnPath returns every program of a name, in the order of PATH.
func OnPath(name string) (paths []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := executable(filepath.Join(dir, name)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func executable(name string) (string, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return exec.LookPath(path)
}

// IsTfpool recognises this program, and any link to or copy of any version of it.
func IsTfpool(path string) bool {
	if self, err := os.Executable(); err == nil {
		ours, ourErr := os.Stat(self)
		theirs, theirErr := os.Stat(path)
		if ourErr == nil && theirErr == nil && os.SameFile(ours, theirs) {
			return true
		}
	}
	return FlavourOf(path) == Tfpool
}
