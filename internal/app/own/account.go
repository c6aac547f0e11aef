package own

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/safefile"
)

// accountTail is how much of the file's end is searched for a run's entry. It has room for a thousand runs at once.
const accountTail = 1 << 20

// NoAccountMessage is in the log if the account cannot be written.
const NoAccountMessage = "the run's account cannot be written: set account to a file that this user can write, or to stderr"

// LeftToCLIMessage begins an account's line on a fallback.
const LeftToCLIMessage = "Left to the plain CLI: "

// Account is one run's entry in the file that the account setting names.
//
// The next step of a job may read the file as soon as the CLI has exited, which is before its
// proxy knows of that. So the entry is kept up to date during the run.
type Account struct {
	// To is the setting's value. If it is "", nothing is written.
	To string
	// Written is the entry as it stands in the file. The shim writes the first part, and the run's own proxy adds to it.
	Written string
	// Head is that first part.
	Head string
	// Journal is the file that the run's proxies append to, or "". Follow removes it.
	Journal string
	Began   time.Time
}

// BeginAccount writes an entry's heading, and lines that say which providers the rest does not cover.
func BeginAccount(to, command, dir string, lines []string) (Account, error) {
	a := Account{To: to, Began: time.Now(), Head: fmt.Sprintf("tfpool's account of %s in %s (pid %d, %s)\n",
		describe.Printable(command), describe.Printable(dir), os.Getpid(), time.Now().UTC().Format(time.RFC3339))}
	for _, line := range lines {
		a.Head += describe.Printable(line) + "\n"
	}
	return a, a.Update("")
}

// Update replaces all of the entry but its head. Standard error gets nothing until Finish.
func (a *Account) Update(text string) error {
	entry := a.Head + text + "\n"
	if a.To == "" || a.To == settings.AccountToStderr || entry == a.Written {
		return nil
	}
	file, err := os.OpenFile(a.To, os.O_RDWR|os.O_CREATE|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return err
	}
	if err = errors.Join(replaceEntry(file, a.Written, entry), file.Close()); err == nil {
		a.Written = entry
	}
	return err
}

// Finish is the last Update.
func (a *Account) Finish(text string) error {
	if a.To == settings.AccountToStderr {
		_, err := os.Stderr.WriteString(a.Head + text)
		return err
	}
	return a.Update(text)
}

// followInterval is short, since the job's next step may read the entry just after the CLI's last call.
const followInterval = 10 * time.Millisecond

// updateTimes is how long the last few updates took.
type updateTimes [4]time.Duration

// pauseAfter grows with the cost of an update, so that a long run spends little on them. It goes by the quickest
// of the last few, since one that waited for the CPU or the file's lock would leave the entry stale for seconds.
func (u *updateTimes) pauseAfter(took time.Duration) time.Duration {
	copy(u[1:], u[:])
	u[0] = took
	return max(followInterval, 50*slices.Min(u[:]))
}

// Follow keeps the entry up to date with the journal until the run has ended, and then finishes it.
func (a *Account) Follow(run context.Context) error {
	if a.Journal == "" {
		return nil
	}
	defer func() { _ = os.Remove(a.Journal) }()
	var read ledger.Reading
	var recent updateTimes
	text := func() string {
		return describe.Account(read.Account(time.Since(a.Began))) + describe.Timing(read.Timing(a.Began, time.Now()))
	}
	for pause := time.Duration(0); ; {
		select {
		case <-run.Done():
			read.Update(a.Journal)
			return a.Finish(text())
		case <-time.After(pause):
		}
		began := time.Now()
		pause = followInterval
		if read.Update(a.Journal) && a.To != settings.AccountToStderr {
			if err := a.Update(text()); err != nil {
				return err
			}
			pause = recent.pauseAfter(time.Since(began))
		}
	}
}

// replaceEntry appends the entry if old is not there.
func replaceEntry(file *os.File, old, entry string) error {
	patience, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	safefile.Lock(patience, file) // runs of one job may write at the same time
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%q is not a regular file", file.Name())
	}
	start := max(0, info.Size()-accountTail)
	tail, err := io.ReadAll(io.NewSectionReader(file, start, accountTail))
	if err != nil {
		return err
	}
	at, after := bytes.LastIndex(tail, []byte(old)), []byte(nil)
	if at < 0 {
		at = len(tail)
	} else {
		after = tail[at+len(old):]
	}
	written, err := file.WriteAt(append([]byte(entry), after...), start+int64(at))
	if end := start + int64(at+written); err == nil && end < info.Size() {
		return file.Truncate(end)
	}
	return err
}
