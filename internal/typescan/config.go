package typescan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	testExtensions   = []string{".tftest.hcl", ".tofutest.hcl", ".tftest.json", ".tofutest.json"}
	configExtensions = append([]string{
		".tf", ".tofu", ".tf.json", ".tofu.json", ".tfquery.hcl", ".tfquery.json", ".tfmock.hcl", ".tfmock.json",
	}, testExtensions...)
	declaringBlocks = []string{"resource", "data", "ephemeral", "list", "action"}
)

type moduleManifest struct {
	Modules []struct{ Dir string }
}

// configuration scans the root module, its tests, and every installed module.
func (s *scanner) configuration() error {
	manifest, err := readJSON[moduleManifest](s.dataFile("modules/modules.json"))
	if err != nil {
		return err
	}
	dirs := map[string]bool{".": true, s.testDirectory(): true}
	for _, module := range manifest.Modules {
		dirs[cmp.Or(module.Dir, ".")] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		paths, err := s.filesIn(dir, configExtensions)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if err := s.scanFile(path, MaxConfigFile, s.configFile); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) testDirectory() string { return cmp.Or(s.command.Flag("test-directory"), "tests") }

// filesIn lists what the CLI would load. The manifest keeps modules that are
// gone, so a missing directory is empty.
func (s *scanner) filesIn(dir string, extensions []string) (paths []string, err error) {
	dir = s.caller.Path(dir)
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

// checkTests makes sure that a test run starts from empty states and from
// modules that the manifest lists.
func (s *scanner) checkTests() error {
	inRoot, rootErr := s.filesIn(".", testExtensions)
	inTests, testsErr := s.filesIn(s.testDirectory(), testExtensions)
	if err := errors.Join(rootErr, testsErr); err != nil {
		return err
	}
	if len(inRoot)+len(inTests) == 0 {
		return errors.New("there are no test files, and older CLIs install test suites elsewhere")
	}
	tests := newScanner(s.caller, s.command)
	for _, path := range append(inRoot, inTests...) {
		if err := tests.scanFile(path, MaxConfigFile, tests.configFile); err != nil {
			return err
		}
	}
	if tests.Words["backend"] || tests.Words["skip_cleanup"] {
		return errors.New("a test may keep state between runs")
	}
	return nil
}

func (s *scanner) configFile(name string, contents io.Reader) error {
	if strings.HasSuffix(name, ".json") {
		return s.jsonConfig(contents)
	}
	block := ""
	return scanWords(contents, func(w word) {
		s.addWord(w.text)
		if block != "" && !w.opensLine && (len(w.gap) == 0 || string(w.gap) == `"`) {
			s.declare(block, string(w.text))
		}
		block = ""
		if w.opensLine && slices.Contains(declaringBlocks, string(w.text)) {
			block = string(w.text)
		}
	})
}

func (s *scanner) jsonConfig(contents io.Reader) error {
	data, err := io.ReadAll(contents)
	if err != nil {
		return err
	}
	// Declarations only improve an error message, and the CLI reports bad JSON itself.
	for _, body := range jsonObjects(bytes.TrimPrefix(data, byteOrderMark)) {
		for _, block := range declaringBlocks {
			for _, types := range jsonObjects(body[block]) {
				for _, typeName := range slices.Sorted(maps.Keys(types)) {
					s.declare(block, typeName)
				}
			}
		}
	}
	return scanWords(bytes.NewReader(data), func(w word) { s.addWord(w.text) })
}

// jsonObjects reads an object, or an array of them, as HCL's JSON syntax allows.
func jsonObjects(data []byte) (objects []map[string]json.RawMessage) {
	var object map[string]json.RawMessage
	if json.Unmarshal(data, &object) == nil {
		return append(objects, object)
	}
	_ = json.Unmarshal(data, &objects)
	return objects
}

func (s *scanner) declare(block, typeName string) {
	declaration := Declaration{Block: block, Type: typeName}
	if !s.declared[declaration] && len(typeName) <= maxWord && len(s.Words) <= MaxWords {
		s.declared[declaration] = true
		s.Declared = append(s.Declared, declaration)
	}
}
