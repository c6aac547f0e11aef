package process

import (
	"bytes"
	"sync"
)

const maxPanicSize = 16 << 10

// panicLog keeps the start of a Go panic, and drops the rest of a provider's
// standard error. go-plugin writes to it line by line.
type panicLog struct {
	mu   sync.Mutex
	kept []byte
}

func (l *panicLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.kept) > 0 || bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: ")) {
		l.kept = append(l.kept, line[:min(len(line), maxPanicSize-len(l.kept))]...)
	}
	return len(line), nil
}

func (l *panicLog) text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.kept)
}
