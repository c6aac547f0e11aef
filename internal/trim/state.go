package trim

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tfpool/tfpool/internal/safefile"
)

type localBackend struct {
	Path         string
	WorkspaceDir string `json:"workspace_dir"`
}

// currentState scans the state of the selected workspace.
func (s *scanner) currentState() error {
	recorded, err := s.dir.StateRecord()
	if err != nil {
		return err
	}
	var local localBackend
	switch backend := recorded.Backend; {
	case recorded.StateStore != nil:
		return errors.New("the state is in a provider's state store")
	case backend == nil || backend.Type == "":
	case backend.Type != "local":
		// Local files are read too: a pull knows nothing of -state.
		if err := s.remoteState(backend.Type); err != nil {
			return err
		}
	case json.Unmarshal(backend.Config, &local) != nil:
		return errors.New("the local backend's settings cannot be read")
	}
	workspace, err := s.dir.Selected()
	if err != nil {
		return err
	}
	path := cmp.Or(local.Path, "terraform.tfstate")
	if workspace != "default" {
		path = filepath.Join(cmp.Or(local.WorkspaceDir, "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	// Which one the CLI reads depends on its version and command, so read all.
	for _, path := range []string{path, s.command.Flag("state"), s.command.Flag("state-out")} {
		if path == "" {
			continue
		}
		if err := s.scanFile(s.dir.Path(path), MaxStateFile, s.stateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// Without the lock, the CLI may have read the state before a rewrite.
	if s.command.Flag("lock") != "" {
		if err := s.scanFile(s.dir.Path(path+".backup"), MaxStateFile, s.stateFile); errors.Is(err, errOverBudget) {
			return err
		}
	}
	return nil
}

func (s *scanner) remoteState(backend string) error {
	if s.Words["key_provider"] || s.dir.Env.Get("TF_ENCRYPTION") != "" {
		return errors.New("the remote state is encrypted, and decrypting it twice can cost more than it saves")
	}
	return s.pull(backend, func(state io.Reader) error { return s.scanWithin("the remote state", state, MaxStateFile, s.stateFile) })
}

// stateFile takes the word after each "type", so that memory does not grow with the state.
func (s *scanner) stateFile(name string, contents io.Reader) error {
	empty, afterType, seen := true, false, map[string]bool{}
	err := scanWords(contents, func(w word) {
		if afterType {
			s.addWord(w.text)
		}
		empty, afterType = false, strings.EqualFold(string(w.text), "type")
		switch string(w.text) {
		case "resources", "encrypted_data", "encryption_version":
			seen[string(w.text)] = true
		}
	})
	// An encrypted state names its key providers, which may be called anything.
	if err == nil && !empty && (!seen["resources"] || seen["encrypted_data"] && seen["encryption_version"]) {
		return fmt.Errorf("%s is encrypted, or is not a state or plan that tfpool knows", name)
	}
	return err
}

// savedFile scans a saved plan, or the state file that "show" also accepts. A
// plan holds the configuration and states that it was made from.
func (s *scanner) savedFile(name string) error {
	path := s.dir.Path(name)
	file, info, err := safefile.Open(path, MaxStateFile)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return s.scanWithin(path, file, MaxStateFile, s.stateFile)
	}
	hasState := false
	for _, member := range archive.File {
		switch {
		case strings.HasPrefix(member.Name, "tfstate"):
			hasState, err = true, s.scanMember(member, MaxStateFile, s.stateFile)
		case strings.HasPrefix(member.Name, "tfconfig/"):
			err = s.scanMember(member, MaxConfigFile, s.configFile)
		}
		if err != nil {
			return fmt.Errorf("saved plan %s: %w", path, err)
		}
	}
	if !hasState {
		return fmt.Errorf("%s is not a saved plan that tfpool knows", path)
	}
	return nil
}

func (s *scanner) scanMember(member *zip.File, limit int64, scan func(string, io.Reader) error) error {
	contents, err := member.Open()
	if err != nil {
		return err
	}
	defer func() { _ = contents.Close() }()
	return s.scanWithin(member.Name, contents, limit, scan)
}
