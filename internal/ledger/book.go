package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/safefile"
)

const (
	// maxBookSize is many times what the longest lists take.
	maxBookSize = 4 << 20
	// costsLast is how long a cost stays in the book after its last time, so that advice goes once it has been followed.
	costsLast = 24 * time.Hour
)

// Book is the path of a file that keeps the account beyond the life of any process. It is safe for many
// processes at once. One that is damaged counts as empty.
type Book string

type pages struct {
	// Past is the sum of the commands that no daemon heard of, and of earlier daemons.
	Past Account
	// Seen holds when each of Past's costs last grew.
	Seen map[string]time.Time
	// Daemon is the last that the latest daemon has noted, at DaemonAt.
	Daemon   Account
	DaemonAt time.Time
}

func (b Book) load() (p pages) {
	if text, err := safefile.Read(string(b), maxBookSize); err != nil || json.Unmarshal(text, &p) != nil {
		return pages{}
	}
	return p
}

// add also drops the costs that have not come up for long.
func (p *pages) add(more Account, at time.Time) {
	name := func(c Cost) string {
		id := c.id()
		return strings.Join(id[:], "\n")
	}
	Add(&p.Past, more)
	seen := map[string]time.Time{}
	for _, cost := range slices.Concat(p.Past.Avoidable, p.Past.Expected) {
		seen[name(cost)] = p.Seen[name(cost)]
	}
	for _, cost := range slices.Concat(more.Avoidable, more.Expected) {
		seen[name(cost)] = at
	}
	isOld := func(c Cost) bool { return time.Since(seen[name(c)]) > costsLast }
	p.Seen, p.Past.Avoidable, p.Past.Expected = seen, slices.DeleteFunc(p.Past.Avoidable, isOld), slices.DeleteFunc(p.Past.Expected, isOld)
}

// Read returns the sum so far. It leaves out the latest daemon's part if that is running, and so can be asked.
func (b Book) Read(daemonRuns bool) Account {
	p := b.load()
	if daemonRuns {
		p.Daemon = Account{}
	}
	p.add(p.Daemon, p.DaemonAt)
	return p.Past
}

// Add enters the account of a command that no daemon has heard of.
func (b Book) Add(more Account) error { return b.change(func(p *pages) { p.add(more, time.Now()) }) }

// BeginDaemon closes the part of the daemon before, which may have been killed.
func (b Book) BeginDaemon() error {
	if b.load().DaemonAt.IsZero() {
		return nil
	}
	return b.change(func(p *pages) {
		p.add(p.Daemon, p.DaemonAt)
		p.Daemon, p.DaemonAt = Account{}, time.Time{}
	})
}

// NoteDaemon replaces the running daemon's part.
func (b Book) NoteDaemon(account Account) error {
	return b.change(func(p *pages) { p.Daemon, p.DaemonAt = account, time.Now() })
}

func (b Book) change(edit func(*pages)) error {
	if b == "" {
		return os.ErrNotExist
	}
	lock, err := os.OpenFile(string(b)+".lock", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	safefile.Lock(patience, lock)
	p := b.load()
	edit(&p)
	text, err := json.Marshal(p)
	if err == nil {
		err = safefile.Replace(string(b), text, 0o600)
	}
	return errors.Join(err, lock.Close())
}
