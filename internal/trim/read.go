package trim

import (
	"fmt"
	"io"

	"github.com/tfpool/tfpool/internal/safefile"
)

var errOverBudget = fmt.Errorf("the configuration and state together are %w", safefile.ErrTooLarge)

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
