package typescan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/tfpool/tfpool/internal/safefile"
)

var errOverBudget = errors.New("the configuration and state together are over the size limit")

// scanFile gives a file's contents to scan.
func (s *scanner) scanFile(path string, limit int64, scan func(name string, contents io.Reader) error) error {
	file, _, err := safefile.Open(path, limit)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return s.scanWithin(path, file, limit, scan)
}

func (s *scanner) scanWithin(name string, contents io.Reader, limit int64, scan func(string, io.Reader) error) error {
	allowed := min(limit, s.budget) + 1
	limited := &io.LimitedReader{R: contents, N: allowed}
	err := scan(name, limited)
	s.budget -= allowed - limited.N
	if limited.N == 0 || len(s.Words) > MaxWords {
		return errOverBudget
	}
	return err
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// readJSON decodes one of the CLI's own files. A missing one is the zero value.
func readJSON[T dataDirBackend | moduleManifest](path string) (decoded T, err error) {
	data, err := safefile.Read(path, MaxConfigFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return decoded, nil
	} else if err != nil {
		return decoded, err
	}
	if json.Unmarshal(bytes.TrimPrefix(data, byteOrderMark), &decoded) != nil {
		return decoded, fmt.Errorf("%s is not in a format that tfpool knows", path)
	}
	return decoded, nil
}
