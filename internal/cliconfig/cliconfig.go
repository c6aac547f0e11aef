// Package cliconfig reads the development overrides in the CLI's own configuration.
package cliconfig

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
	"github.com/tfpool/tfpool/internal/cliprogram"
	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/workdir"
)

// MaxSize is the limit for each configuration file.
const MaxSize = 1 << 20

// DevOverrides maps source addresses, as written, to directories. The CLI reads
// its configuration before -chdir, so c is the caller as it started. Only some
// CLIs expand variables in a directory, so such a one is not found, and is left to the CLI.
func DevOverrides(c *caller.Caller, flavour cliprogram.Flavour) (map[string]string, error) {
	overrides := map[string]string{}
	for _, path := range filesOf(c, flavour) {
		source, err := safefile.Read(path, MaxSize)
		if errors.Is(err, fs.ErrNotExist) || path == os.DevNull {
			continue
		} else if err != nil {
			return nil, err
		}
		if !bytes.Contains(source, []byte("dev_overrides")) {
			continue
		}
		if err := hclfile.CheckNesting(path, source); err != nil {
			return nil, err
		}
		// The parser's message could quote a registry token.
		file, err := hcl1.ParseBytes(source)
		if err != nil || !collect(file, nil, func(address, dir string) { overrides[address] = dir }) {
			return nil, fmt.Errorf("the dev_overrides in %s cannot be read", path)
		}
	}
	return overrides, nil
}

// collect follows keys, since HCL 1 nests or flattens them as its syntax dictates.
func collect(node ast.Node, keys []string, found func(address, dir string)) (ok bool) {
	ok = true
	switch node := node.(type) {
	case *ast.File:
		return collect(node.Node, keys, found)
	case *ast.ObjectType:
		return collect(node.List, keys, found)
	case *ast.ListType:
		for _, element := range node.List {
			ok = ok && collect(element, keys, found)
		}
	case *ast.ObjectList:
		for _, item := range node.Items {
			inner := keys[:len(keys):len(keys)]
			for _, key := range item.Keys {
				name, _ := key.Token.Value().(string)
				inner = append(inner, name)
			}
			ok = ok && collect(item.Val, inner, found)
		}
	case *ast.LiteralType:
		if len(keys) == 3 && keys[0] == "provider_installation" && keys[1] == "dev_overrides" {
			var dir string
			ok = hcl1.DecodeObject(&dir, node) == nil
			found(keys[2], dir)
		}
	}
	return ok
}

func filesOf(c *caller.Caller, flavour cliprogram.Flavour) []string {
	if named := cmp.Or(c.Env.Get("TF_CLI_CONFIG_FILE"), c.Env.Get("TERRAFORM_CONFIG")); named != "" {
		return []string{c.Path(named)}
	}
	main, dir := filepath.Join(c.Home(), ".terraformrc"), filepath.Join(c.Home(), ".terraform.d")
	if flavour == cliprogram.OpenTofu {
		mains, dirs := []string{filepath.Join(c.Home(), ".tofurc"), main}, []string{dir}
		if xdg := c.Env.Get("XDG_CONFIG_HOME"); xdg != "" {
			mains, dirs = append(mains, filepath.Join(xdg, "opentofu", "tofurc")), append(dirs, filepath.Join(xdg, "opentofu"))
		}
		main, dir = firstThatExists(mains), firstThatExists(dirs)
	}
	more, _ := workdir.Dir{Caller: c}.Files(dir, []string{".tfrc", ".tfrc.json"}) // the CLI goes on without them too
	return append(more, c.Path(main))
}

func firstThatExists(paths []string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return paths[0]
}
