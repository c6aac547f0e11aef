package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

// MaxCLIConfigSize is the limit for each configuration file.
const MaxCLIConfigSize = 1 << 20

// override is one entry of a dev_overrides block.
type override struct {
	address, dir string
	// obeyed is false if the CLI ignores the block: it follows an installation
	// method, or is not in the first provider_installation block.
	obeyed bool
}

// cliConfig is what the CLI's configuration says about installing providers.
type cliConfig struct {
	overrides []override
	// blocks counts the provider_installation blocks, and methods their blocks other than dev_overrides.
	blocks, methods int
	pluginCache     string
	// These are as in Sources.
	mirrors, rules, hosts, cacheSettings []string
	// unread is set if a file could not be parsed.
	unread bool
}

// readCLIConfig takes the caller as it started, because the CLI reads its
// configuration before it obeys -chdir.
func readCLIConfig(c *caller.Caller, flavour cli.Flavour) (*cliConfig, error) {
	config := &cliConfig{}
	for _, path := range filesOf(c, flavour) {
		source, err := safefile.Read(path, MaxCLIConfigSize)
		if errors.Is(err, fs.ErrNotExist) || path == os.DevNull {
			continue
		} else if err != nil {
			return nil, err
		}
		if err = config.parse(path, source); err != nil && bytes.Contains(source, []byte("dev_overrides")) {
			return nil, err
		}
		config.unread = config.unread || err != nil
	}
	return config, nil
}

func (r *cliConfig) parse(path string, source []byte) error {
	if err := hclfile.CheckLimits(path, source); err != nil {
		return err
	}
	if !r.decode(source) {
		return fmt.Errorf("the dev_overrides in %s cannot be read", path)
	}
	return nil
}

// decode passes on none of the library's messages, since they could quote a registry token.
func (r *cliConfig) decode(source []byte) (ok bool) {
	// The library panics on some malformed escapes, both while it scans and when a value is read.
	defer func() { _ = recover() }()
	file, err := hcl1.ParseBytes(source)
	return err == nil && r.walk(file, nil)
}

// walk follows the keys, since HCL 1 nests or flattens them depending on the syntax used.
func (r *cliConfig) walk(node ast.Node, keys []string) (ok bool) {
	ok = true
	switch node := node.(type) {
	case *ast.File:
		return r.walk(node.Node, keys)
	case *ast.ObjectType:
		return r.walk(node.List, keys)
	case *ast.ListType:
		for _, element := range node.List {
			if _, isValue := element.(*ast.LiteralType); !isValue && len(keys) > 1 {
				r.enter(keys) // JSON can give several methods of one kind in a list
			}
			ok = ok && r.walk(element, keys)
		}
	case *ast.ObjectList:
		for _, item := range node.Items {
			inner := keys[:len(keys):len(keys)]
			for _, key := range item.Keys {
				name, _ := key.Token.Value().(string)
				inner = append(inner, name)
				r.enter(inner)
			}
			ok = ok && r.walk(item.Val, inner)
		}
	case *ast.LiteralType:
		var value string
		isText := hcl1.DecodeObject(&value, node) == nil
		if !isText {
			value = node.Token.Text
		}
		r.take(keys, value)
		return isText || len(keys) != 3 || keys[1] != "dev_overrides"
	}
	return ok
}

func (r *cliConfig) enter(keys []string) {
	switch {
	case keys[0] != "provider_installation":
	case len(keys) == 1:
		r.blocks++
	case len(keys) == 2 && keys[1] != "dev_overrides":
		r.methods, r.rules = r.methods+1, append(r.rules, keys[1])
	}
}

func (r *cliConfig) take(keys []string, value string) {
	said := fmt.Sprintf("%q %q", keys, value)
	switch {
	case keys[0] == "plugin_cache_dir":
		r.pluginCache = cmp.Or(r.pluginCache, value)
	case keys[0] == "plugin_cache_may_break_dependency_lock_file":
		r.cacheSettings = append(r.cacheSettings, said)
	case keys[0] == "host":
		r.hosts = append(r.hosts, said)
	case keys[0] != "provider_installation" || len(keys) != 3:
	case keys[1] == "dev_overrides":
		r.overrides = append(r.overrides, override{address: keys[2], dir: value, obeyed: r.blocks == 1 && r.methods == 0})
	case keys[1] == "filesystem_mirror" && keys[2] == "path":
		r.mirrors = append(r.mirrors, value)
		fallthrough
	default:
		r.rules = append(r.rules, said)
	}
}

// filesOf lists the CLI's configuration files, in the order that it reads them.
func filesOf(c *caller.Caller, flavour cli.Flavour) []string {
	if named := cmp.Or(c.Env.Get("TF_CLI_CONFIG_FILE"), c.Env.Get("TERRAFORM_CONFIG")); named != "" {
		return []string{c.Path(named)}
	}
	main := filepath.Join(c.Home(), ".terraformrc")
	if flavour == cli.OpenTofu {
		mains := []string{filepath.Join(c.Home(), ".tofurc"), main}
		if xdg := c.Env.Get("XDG_CONFIG_HOME"); xdg != "" {
			mains = append(mains, filepath.Join(xdg, "opentofu", "tofurc"))
		}
		main = firstThatExists(mains)
	}
	dir := filepath.Join(c.Home(), ".terraform.d")
	if xdg := c.Env.Get("XDG_CONFIG_HOME"); xdg != "" && flavour == cli.OpenTofu {
		dir = firstThatExists([]string{dir, filepath.Join(xdg, "opentofu")})
	}
	more, _ := Dir{Caller: c}.Files(dir, []string{".tfrc", ".tfrc.json"}) // the CLI goes on without them too
	return append([]string{c.Path(main)}, more...)
}

func firstThatExists(paths []string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return paths[0]
}
