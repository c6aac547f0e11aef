package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/pflag"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

// MaxFileSize is the largest settings file.
const MaxFileSize = 256 << 10

// ErrLimitsLost is in the error of a file that may set a provider's limits. A plain run would go over them.
var ErrLimitsLost = errors.New("the file sets limits, so no run goes on without it")

func (s *Settings) loadFile() error {
	source, err := safefile.Read(s.file, MaxFileSize)
	if err != nil {
		return fmt.Errorf("settings file: %w: check --config or %s", err, Variable("config"))
	}
	if err = s.parseFile(source); err != nil && bytes.Contains(bytes.ReplaceAll(source, []byte("_"), []byte("-")), []byte("max-calls")) {
		return fmt.Errorf("%w; %w", err, ErrLimitsLost)
	}
	return err
}

func (s *Settings) parseFile(source []byte) error {
	if !utf8.Valid(source) || bytes.IndexByte(source, 0) >= 0 {
		return fmt.Errorf("%s: not UTF-8 text: save it as UTF-8", s.file)
	}
	// With only carriage returns, a first comment would swallow the whole file.
	parsed, err := hclfile.Parse(s.file, []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(source))))
	if err != nil {
		return err
	}
	body, ok := parsed.(*hclsyntax.Body)
	if !ok {
		return fmt.Errorf("%s: JSON is not read: write HCL, in a file whose name ends in .hcl", s.file)
	}

	// Values are checked on throwaway settings too, so that a flag hides no mistake.
	spare := New()
	err = eachAttribute(body, func(name string, value cty.Value) error {
		flag := s.fileFlag(name)
		if flag == nil {
			return fmt.Errorf("not a setting: use %s, or a provider block", strings.Join(s.fileFlagNames(), ", "))
		}
		text, err := textOf(value)
		if _, isList := flag.Value.(*nameList); isList {
			var names []string
			names, err = namesOf(value)
			text = strings.Join(names, ",")
		}
		if err != nil {
			return err
		}
		if namesPath(name) || name == "account" && text != AccountToStderr && text != "-" {
			text = s.besideFile(text)
		}
		if flag.Changed {
			flag = spare.fileFlag(name)
		}
		flag.Changed = true
		return flag.Value.Set(text)
	})
	for _, block := range body.Blocks {
		err = cmp.Or(err, s.loadProviderBlock(block))
	}
	return err
}

func (s *Settings) fileFlag(name string) *pflag.Flag {
	if name == "config" || name == "provider" {
		return nil
	}
	return cmp.Or(s.Common.Lookup(name), s.Serve.Lookup(name), s.Run.Lookup(name))
}

func (s *Settings) fileFlagNames() (names []string) {
	s.eachFlag(func(flag *pflag.Flag) {
		if s.fileFlag(flag.Name) != nil {
			names = append(names, flag.Name)
		}
	})
	return names
}

// besideFile resolves a path against the file, so that it means the same in every directory.
func (s *Settings) besideFile(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.file), path)
}

// eachAttribute visits a body's attributes in order. Names may use "_" for "-".
func eachAttribute(body *hclsyntax.Body, visit func(name string, value cty.Value) error) error {
	inOrder := slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	})
	seen := map[string]bool{}
	for _, attribute := range inOrder {
		name := strings.ReplaceAll(attribute.Name, "_", "-")
		value, problems := attribute.Expr.Value(nil)
		var err error
		switch {
		case seen[name]:
			err = errors.New("set twice: remove one")
		case problems.HasErrors():
			err = errors.New("not a constant: put text in double quotes")
		default:
			err = visit(name, value)
		}
		if err != nil {
			return hclfile.At(attribute.SrcRange, fmt.Errorf("%s: %w", attribute.Name, err))
		}
		seen[name] = true
	}
	return nil
}

func textOf(value cty.Value) (string, error) {
	text, ok := hclfile.Text(value)
	if !ok {
		return "", errors.New("not a single value: use a number, or text in double quotes")
	}
	return text, nil
}

func namesOf(value cty.Value) (names []string, err error) {
	notAList := errors.New(`not a list of names: write ["one", "two"]`)
	if value.IsNull() || !value.Type().IsTupleType() {
		return nil, notAList
	}
	for _, element := range value.AsValueSlice() {
		name, _ := textOf(element)
		if name == "" {
			return nil, notAList
		}
		names = append(names, name)
	}
	return names, nil
}
