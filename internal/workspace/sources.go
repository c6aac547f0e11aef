package workspace

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
)

const (
	filesystemMirror = "filesystem_mirror"
	// possibleMirror is a place that only some versions or builds of the CLIs search.
	possibleMirror = "possible_mirror"
	direct         = "direct"
)

// sources are the places from which init would take providers.
type sources struct {
	// started is the caller before -chdir, and here is the caller after it.
	started, here *caller.Caller
	flavour       cli.Flavour
	methods       []method
	// implied is set if the methods are the CLI's defaults.
	implied     bool
	pluginCache string
	// unsure is set if the CLI's configuration may mean something else.
	unsure bool
}

func newSources(started, here *caller.Caller, flavour cli.Flavour, config *cliConfig) *sources {
	s := &sources{started: started, here: here, flavour: flavour, methods: config.methods, pluginCache: started.Env.Get("TF_PLUGIN_CACHE_DIR")}
	s.unsure = config.unread || config.blocks > 1
	if s.pluginCache == "" && len(config.pluginCaches) > 0 {
		s.pluginCache = os.Expand(config.pluginCaches[0], started.Env.Get)
		s.unsure = s.unsure || len(config.pluginCaches) > 1
	}
	if config.blocks == 0 {
		s.methods, s.implied = impliedMethods(started), true
	}
	return s
}

// impliedMethods are what the CLIs use with no provider_installation block.
func impliedMethods(c *caller.Caller) []method {
	methods := []method{{kind: filesystemMirror, path: "terraform.d/plugins"}, {kind: filesystemMirror, path: filepath.Join(c.Home(), ".terraform.d/plugins")}}
	data := append(filepath.SplitList(cmp.Or(c.Env.Get("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")),
		cmp.Or(c.Env.Get("XDG_DATA_HOME"), filepath.Join(c.Home(), ".local/share")), c.Env.Get("XDG_CONFIG_HOME"))
	for _, dir := range data {
		for _, name := range []string{"terraform", "opentofu"} {
			methods = append(methods, method{kind: possibleMirror, path: filepath.Join(dir, name, "plugins")})
		}
	}
	return append(methods, method{kind: direct})
}

// usePluginDirs does what -plugin-dir does: it replaces all methods.
func (s *sources) usePluginDirs(dirs []string) {
	s.methods, s.implied = nil, false
	for _, dir := range dirs {
		s.methods = append(s.methods, method{kind: filesystemMirror, path: dir})
	}
}

// linksToMirror reports whether an installed provider is a link into a mirror that is
// neither the plugin cache too, nor in the workspace.
func (s *sources) linksToMirror(p Provider) bool {
	target, err := os.Readlink(p.Dir)
	isIn := func(base string) bool {
		resolved, err := filepath.EvalSymlinks(s.here.Path(base))
		return err == nil && base != "" && target == filepath.Join(resolved, p.Address, p.Version, platform)
	}
	if err != nil || isIn(s.pluginCache) || strings.HasPrefix(target, s.here.Dir+"/") {
		return false
	}
	info, err := os.Lstat(target)
	return err == nil && info.IsDir() && slices.ContainsFunc(s.methods, func(m method) bool { return isIn(m.path) })
}

// offer says where the first method that has a provider's locked version has it. The
// directory is "" unless that is an unpacked mirror. With no sure answer, found is false.
func (s *sources) offer(p Provider) (dir string, found bool) {
	inImpliedMirror := false
	for _, m := range s.methods {
		if !m.matches(p.Address, s.flavour) {
			continue
		}
		if m.kind != filesystemMirror && m.kind != possibleMirror {
			// By default, the CLI does not ask the registry for a provider of which it has any version locally.
			return "", !inImpliedMirror
		}
		if !exists(s.started.Path(filepath.Join(m.path, p.Address))) && !exists(s.here.Path(filepath.Join(m.path, p.Address))) {
			continue
		}
		inImpliedMirror = s.implied
		base, sure := s.resolve(m.path, true)
		if !sure || m.kind == possibleMirror {
			return "", false
		}
		archive := strings.Join([]string{"terraform-provider-" + path.Base(p.Address), p.Version, platform + ".zip"}, "_")
		if exists(filepath.Join(base, p.Address, archive)) {
			return "", true
		}
		if exists(filepath.Join(base, p.Address, p.Version, platform)) {
			return packageIn(base, p)
		}
	}
	return "", false
}

// resolve returns a directory as the CLI would write it into a link, if that is sure.
func (s *sources) resolve(dir string, followLinks bool) (_ string, sure bool) {
	// The CLI makes a relative path absolute with $PWD, which may lead through a link.
	pwd := s.started.Env.Get("PWD")
	elsewhere, _ := filepath.EvalSymlinks(pwd)
	if !filepath.IsAbs(dir) && (s.here.Dir != s.started.Dir || pwd != s.here.Dir && elsewhere == s.here.Dir) {
		return "", false
	}
	resolved, err := filepath.EvalSymlinks(s.here.Path(dir))
	if !followLinks {
		resolved = filepath.Clean(s.here.Path(dir))
	}
	return resolved, err == nil && dir != ""
}

// packageIn returns a package's directory, if the CLI would find it. It follows no link on the way there.
func packageIn(base string, p Provider) (dir string, found bool) {
	dir = base
	for _, part := range append(strings.Split(p.Address, "/"), p.Version) {
		dir = filepath.Join(dir, part)
		if info, err := os.Lstat(dir); err != nil || info.Mode().Type() != fs.ModeDir {
			return "", false
		}
	}
	dir = filepath.Join(dir, platform)
	info, err := os.Stat(dir)
	return dir, err == nil && info.IsDir()
}

func (m method) matches(address string, flavour cli.Flavour) bool {
	fits := func(pattern string) bool {
		if strings.Count(pattern, "/") == 1 {
			pattern = defaultHost(flavour) + "/" + pattern
		}
		matched, _ := path.Match(strings.ToLower(pattern), address)
		return matched
	}
	return (len(m.include) == 0 || slices.ContainsFunc(m.include, fits)) && !slices.ContainsFunc(m.exclude, fits)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
