package ledger

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// JournalVariable lists the files to which every proxy that serves a run appends what it does for that run.
// That is how one account covers both the daemon and the run's own proxy. Only tfpool sets it.
const JournalVariable = "TFPOOL_JOURNAL"

// MaxJournalSize is what one run may append. It has room for about 400,000 calls, and fewer of those that wait for a limit.
const MaxJournalSize = 64 << 20

// Call is one call from the CLI. It holds names, and no value.
type Call struct {
	Pid      int
	Provider string
	// Type is such as "aws_vpc" or "data.aws_ami", or "" for a call that names none.
	Type  string `json:",omitempty"`
	Began time.Time
	// Took includes Waited, which is for the provider's limits.
	Took   time.Duration
	Waited time.Duration `json:",omitempty"`
	// Parallelism is the run's.
	Parallelism int
}

// entry is one line of a journal. An account replaces any earlier one with the same ID.
type entry struct {
	Call    *Call    `json:",omitempty"`
	ID      string   `json:",omitempty"`
	Account *Account `json:",omitempty"`
	// Full is set in the last line of a run that had more to write.
	Full bool `json:",omitempty"`
}

// Journal appends to a run's journals, if it has any.
type Journal struct {
	mu      sync.Mutex
	files   []*os.File
	written int
}

// OpenJournal takes a value of JournalVariable. It passes over a name that is not that of a regular file.
func OpenJournal(list string) *Journal {
	j := &Journal{}
	for _, path := range filepath.SplitList(list) {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0); err == nil {
			j.files = append(j.files, file)
		}
	}
	return j
}

func (j *Journal) isOpen() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.files) > 0
}

// WriteAccount replaces one part of the account. It calls current only if there is a journal.
func (j *Journal) WriteAccount(id string, current func() Account) {
	j.write(func() entry { return entry{ID: id, Account: new(current())} })
}

// write makes the entry under the lock, so that the last one in the file is the newest.
func (j *Journal) write(next func() entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.files) == 0 || j.written > MaxJournalSize {
		return
	}
	e := next()
	line, _ := json.Marshal(e) // it holds only strings, numbers and a time
	if j.written += len(line); j.written > MaxJournalSize {
		line, _ = json.Marshal(entry{Full: true})
	}
	for _, file := range j.files {
		_, _ = file.Write(append(line, '\n')) // a full disk costs the report, and not the run
	}
}

// Close ends the writing.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, file := range j.files {
		_ = file.Close()
	}
	j.files = nil
}

// Reading is what has been read of a journal so far.
type Reading struct {
	Calls []Call
	// Incomplete is set if a run had more calls than the journal takes.
	Incomplete bool
	accounts   map[string]Account
	offset     int64
}

// Update reads the lines that are new, and reports whether there were any.
func (r *Reading) Update(path string) (grew bool) {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	if r.accounts == nil {
		r.accounts = map[string]Account{}
	}
	for lines := bufio.NewReader(io.NewSectionReader(file, r.offset, 1<<62)); ; grew = true {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return grew
		}
		r.offset += int64(len(line))
		var e entry
		switch _ = json.Unmarshal(line, &e); { // a line that a full disk has cut counts for nothing
		case e.Call != nil:
			r.Calls = append(r.Calls, *e.Call)
		case e.Account != nil:
			r.accounts[e.ID] = *e.Account
		case e.Full:
			r.Incomplete = true
		}
	}
}

// Account adds up the parts, for a run of some length.
func (r *Reading) Account(length time.Duration) (sum Account) {
	for _, part := range r.accounts {
		Add(&sum, part)
	}
	Add(&sum, Account{}) // so that no list is null in JSON
	SetRunSeconds(&sum, length.Seconds())
	return sum
}
