package audit

import (
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/watch"
)

// namer turns the paths of one run into entries of identity-files that hold for other runs too.
type namer struct {
	dir, home string
	// accountHome is the home in the passwd entry. It is set if the provider looked there, and so may ignore HOME.
	accountHome string
	env         environ.Environ
	seen        map[string]watch.File
}

func newNamer(here *caller.Caller, seen map[string]watch.File) namer {
	n := namer{dir: here.Dir, home: here.Home(), env: here.Env, seen: seen}
	if _, looked := seen[passwd]; looked {
		if account, err := user.Current(); err == nil {
			n.accountHome = account.HomeDir
		}
	}
	return n
}

// of returns each name under which the provider may have arrived at a path. The first is the likeliest.
func (n namer) of(path string) (names []string) {
	if n.seen[path].Listed {
		path = filepath.Join(path, "*")
	}
	from := func(dir, prefix string) string {
		rest, _ := filepath.Rel(dir, path)
		return prefix + rest
	}
	inHome, inDir := n.home != "" && n.home != "/" && isWithin(path, filepath.Clean(n.home)), isWithin(path, n.dir)
	nearest := 0
	if inDir || n.isSoughtUpwards(path) {
		names, nearest = append(names, from(n.dir, "")), len(n.dir)
	}
	if inHome && (!inDir || len(n.home) >= len(n.dir)) {
		names, nearest = append(names, from(n.home, "~/")), max(nearest, len(n.home))
	}
	if len(names) == 0 || !inDir && n.accountHome != "" && isWithin(path, n.accountHome) {
		names = append(names, path)
	}
	for _, entry := range n.env {
		variable, value, _ := strings.Cut(entry, "=")
		if dir := filepath.Clean(value); filepath.IsAbs(dir) && len(dir) > max(nearest, 1) && isWithin(filepath.Dir(path), dir) && isPlainName(variable) {
			names = append(names, from(dir, "$"+variable+"/"))
		}
	}
	return names
}

// isSoughtUpwards reports a path above the working directory whose name was also tried in that directory and in its parent.
func (n namer) isSoughtUpwards(path string) bool {
	parent := filepath.Dir(n.dir)
	for above := parent; ; above = filepath.Dir(above) {
		if rest, _ := filepath.Rel(above, path); isWithin(path, above) {
			_, here := n.seen[filepath.Join(n.dir, rest)]
			_, inParent := n.seen[filepath.Join(parent, rest)]
			if here && inParent {
				return true
			}
		}
		if above == "/" {
			return false
		}
	}
}

// isPlainName leaves out the variables that a shell keeps for itself, and those that "$NAME" cannot spell.
func isPlainName(variable string) bool {
	isOdd := func(r rune) bool {
		return r != '_' && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && (r < '0' || r > '9')
	}
	return variable != "" && variable != "PWD" && variable != "OLDPWD" && !strings.ContainsFunc(variable, isOdd)
}

// cannotBeListed reports a path that identity-files, or HCL, would take for a pattern.
func cannotBeListed(path string) bool {
	return !utf8.ValidString(path) || strings.ContainsAny(path, "$*") || strings.Contains(path, "%{") ||
		strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsPrint(r) })
}
