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

// readOverrides takes the caller as it started, because the CLI reads its
// configuration before it obeys -chdir.
func readOverrides(c *caller.Caller, flavour cli.Flavour) ([]override, error) {
	var reader overrideReader
	for _, path := range filesOf(c, flavour) {
		source, err := safefile.Read(path, MaxCLIConfigSize)
		if errors.Is(err, fs.ErrNotExist) || path == os.DevNull {
			continue
		} else if err != nil {
			return nil, err
		}
		if !bytes.Contains(source, []byte("dev_overrides")) {
			reader.blocks += bytes.Count(source, []byte("provider_installation"))
			continue
		}
		if err := hclfile.CheckNesting(path, source); err != nil {
			return nil, err
		}
		// The parser's message could quote a registry token.
		if file, err := hcl1.ParseBytes(source); err != nil || !reader.walk(file, nil) {
			return nil, fmt.Errorf("the dev_overrides in %s cannot be read", path)
		}
	}
	return reader.found, nil
}

type overrideReader struct {
	found []override
	// blocks counts provider_installation blocks, and methods what else they hold than dev_overrides.
	blocks, methods int
}

// walk follows the keys, since HCL 1 nests or flattens them depending on the syntax used.
func (r *overrideReader) walk(node ast.Node, keys []string) (ok bool) {
	ok = true
	switch node := node.(type) {
	case *ast.File:
		return r.walk(node.Node, keys)
	case *ast.ObjectType:
		return r.walk(node.List, keys)
	case *ast.ListType:
		for _, element := range node.List {
			ok = ok && r.walk(element, keys)
		}
	case *ast.ObjectList:
		for _, item := range node.Items {
			inner := keys[:len(keys):len(keys)]
			for _, key := range item.Keys {
				name, _ := key.Token.Value().(string)
				inner = append(inner, name)
				r.count(inner)
			}
			ok = ok && r.walk(item.Val, inner)
		}
	case *ast.LiteralType:
		if len(keys) == 3 && keys[0] == "provider_installation" && keys[1] == "dev_overrides" {
			entry := override{address: keys[2], obeyed: r.blocks == 1 && r.methods == 0}
			ok = hcl1.DecodeObject(&entry.dir, node) == nil
			r.found = append(r.found, entry)
		}
	}
	return ok
}

func (r *overrideReader) count(keys []string) {
	switch {
	case keys[0] != "provider_installation":
	case len(keys) == 1:
		r.blocks++
	case len(keys) == 2 && keys[1] != "dev_overrides":
		r.methods++
	}
}

// filesOf lists the CLI's configuration files, in the order that it reads them.
func filesOf(c *caller.Caller, flavour cli.Flavour) []string {
	if named := cmp.Or(c.Env.Get("TF_CLI_CONFIG_FILE"), c.Env.Get("TERRAFORM_CONFIG")); named != "" {
		return []string{c.Path(named)}
	}
	main, dir := filepath.Join(c.Home(), ".terraformrc"), filepath.Join(c.Home(), ".terraform.d")
	if flavour == cli.OpenTofu {
		mains, dirs := []string{filepath.Join(c.Home(), ".tofurc"), main}, []string{dir}
		if xdg := c.Env.Get("XDG_CONFIG_HOME"); xdg != "" {
			mains, dirs = append(mains, filepath.Join(xdg, "opentofu", "tofurc")), append(dirs, filepath.Join(xdg, "opentofu"))
		}
		main, dir = firstThatExists(mains), firstThatExists(dirs)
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
