package trim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/hclfile"
	"github.com/tfpool/tfpool/internal/safefile"
)

var (
	testExtensions   = []string{".tftest.hcl", ".tofutest.hcl", ".tftest.json", ".tofutest.json"}
	configExtensions = append([]string{
		".tf", ".tofu", ".tf.json", ".tofu.json", ".tfquery.hcl", ".tfquery.json", ".tfmock.hcl", ".tfmock.json",
	}, testExtensions...)
	declaringBlocks = []string{"resource", "data", "ephemeral", "list", "action"}
)

// configuration scans the root module, its tests, and every installed module.
func (s *scanner) configuration() error {
	modules, err := s.dir.Modules()
	if err != nil {
		return err
	}
	dirs := map[string]bool{".": true, s.testDirectory(): true}
	for _, module := range modules {
		dirs[cmp.Or(module.Dir, ".")] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		paths, err := s.dir.Files(dir, configExtensions)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if err := cmp.Or(s.scanFile(path, MaxConfigFile, s.configFile), s.checkOlderThanRun(path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOlderThanRun finds a file that the CLI may have loaded with other contents.
func (s *scanner) checkOlderThanRun(path string) error {
	info, err := os.Stat(path)
	if err == nil && time.Unix(0, safefile.StampOf(info).Changed).After(s.dir.Started) {
		return fmt.Errorf("%s %w", path, ErrWrittenLate)
	}
	return err
}

func (s *scanner) testDirectory() string { return cmp.Or(s.command.Flag("test-directory"), "tests") }

// checkTests makes sure that a test run starts from empty states and from
// modules that the manifest lists.
func (s *scanner) checkTests() error {
	inRoot, rootErr := s.dir.Files(".", testExtensions)
	inTests, testsErr := s.dir.Files(s.testDirectory(), testExtensions)
	if err := errors.Join(rootErr, testsErr); err != nil {
		return err
	}
	if len(inRoot)+len(inTests) == 0 {
		return errors.New("there are no test files, and older CLIs install test suites elsewhere")
	}
	tests := newScanner(s.dir.Caller, s.command)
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
	for _, body := range jsonObjects(bytes.TrimPrefix(data, hclfile.ByteOrderMark)) {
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
