package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
)

// Sources describe where init can get providers from. They do not say which source it takes for a provider:
// only the CLI decides that. They are for noticing when its answer may have changed.
type Sources struct {
	// PluginCache is "" or absolute.
	PluginCache string
	// Mirrors are the directories that the CLI may search, as they are written.
	Mirrors []string
	// Rules and Hosts are all that the provider_installation and host blocks say.
	Rules, Hosts []string
	// CacheSettings are all that decides whether the CLI believes its plugin cache.
	CacheSettings []string

	here *caller.Caller
}

// MayBreakVariable lets the CLI use a package in its plugin cache that no lock file vouches for.
const MayBreakVariable = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"

// ReadSources takes the caller as it started and as it stands after -chdir, and the values of -plugin-dir.
func ReadSources(started, here *caller.Caller, flavour cli.Flavour, pluginDirs []string) (*Sources, error) {
	config, err := readCLIConfig(started, flavour)
	if err != nil {
		return nil, err
	}
	if config.unread {
		return nil, errors.New("the CLI's configuration cannot be read")
	}
	s := newSources(started, here, config)
	if len(pluginDirs) > 0 {
		s.Mirrors, s.Rules = pluginDirs, append([]string{"-plugin-dir"}, pluginDirs...)
	}
	return s, nil
}

func newSources(started, here *caller.Caller, config *cliConfig) *Sources {
	s := &Sources{
		Mirrors: config.mirrors, Rules: config.rules, Hosts: config.hosts, here: here,
		CacheSettings: append(config.cacheSettings, started.Env.Get(MayBreakVariable)),
	}
	if dir := cmp.Or(started.Env.Get("TF_PLUGIN_CACHE_DIR"), os.Expand(config.pluginCache, started.Env.Get)); dir != "" {
		s.PluginCache = here.Path(dir)
	}
	if config.blocks == 0 {
		s.Mirrors = impliedMirrors(started)
	}
	return s
}

// impliedMirrors are those that any of the CLIs searches if it has no provider_installation block.
func impliedMirrors(c *caller.Caller) []string {
	mirrors := []string{"terraform.d/plugins", filepath.Join(c.Home(), ".terraform.d/plugins")}
	data := append(filepath.SplitList(cmp.Or(c.Env.Get("XDG_DATA_DIRS"), "/usr/local/share:/usr/share")),
		cmp.Or(c.Env.Get("XDG_DATA_HOME"), filepath.Join(c.Home(), ".local/share")), c.Env.Get("XDG_CONFIG_HOME"))
	for _, dir := range data {
		if dir != "" {
			mirrors = append(mirrors, filepath.Join(dir, "terraform/plugins"), filepath.Join(dir, "opentofu/plugins"))
		}
	}
	return mirrors
}

// Mirrored describes what the mirrors hold of a provider, zipped or unpacked. The CLI takes many spellings of
// a host, a name and a version for the same, so this covers every host and version, in any letter case.
func (s *Sources) Mirrored(address string) (found []string) {
	_, name, _ := strings.Cut(address, "/")
	for _, mirror := range s.Mirrors {
		dirs := entriesOf(s.here.Path(mirror), "")
		for part := range strings.SplitSeq(name+"/", "/") { // the namespace, the type, and then all
			var inner []string
			for _, dir := range dirs {
				inner = append(inner, entriesOf(dir, part)...)
			}
			dirs = inner
		}
		for _, path := range dirs {
			if info, err := os.Stat(path); err == nil && strings.EqualFold(filepath.Ext(path), ".zip") {
				found = append(found, fmt.Sprint(path, " ", info.Size(), info.ModTime().UnixNano()))
			}
			for _, platform := range entriesOf(path, Platform) {
				unpacked, _ := filepath.EvalSymlinks(platform)
				found = append(found, unpacked)
			}
		}
	}
	return found
}

// entriesOf returns the paths in a directory that have a name, in any letter case. For "" it returns all.
func entriesOf(dir, name string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name == "" || strings.EqualFold(entry.Name(), name) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// linksToMirror reports whether an installed provider is a link into a mirror that is
// neither the plugin cache too, nor in the workspace.
func (s *Sources) linksToMirror(p Provider) bool {
	target, err := os.Readlink(p.Dir)
	isIn := func(base string) bool {
		resolved, err := filepath.EvalSymlinks(s.here.Path(base))
		return err == nil && base != "" && target == filepath.Join(resolved, p.Address, p.Version, Platform)
	}
	if err != nil || isIn(s.PluginCache) || strings.HasPrefix(target, s.here.Dir+"/") {
		return false
	}
	info, err := os.Lstat(target)
	return err == nil && info.Mode().Type() == fs.ModeDir && slices.ContainsFunc(s.Mirrors, isIn)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
