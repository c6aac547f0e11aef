package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/tfpool/tfpool/internal/safefile"
)

// maxBookSize is many times what the longest lists take.
const maxBookSize = 4 << 20

// Book is the path of a file that adds up the accounts of processes that have ended. One that is damaged counts as empty.
type Book string

// Read returns the sum so far.
func (b Book) Read() (sum Account) {
	var stored Account
	if text, err := safefile.Read(string(b), maxBookSize); err == nil && json.Unmarshal(text, &stored) == nil {
		Add(&sum, stored)
	}
	Add(&sum, Account{}) // so that no list is null in JSON
	return sum
}

// Add is safe for many processes at once. The file's directory must exist.
func (b Book) Add(more Account) error {
	lock, err := os.OpenFile(string(b)+".lock", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	safefile.Lock(patience, lock)
	sum := b.Read()
	Add(&sum, more)
	text, err := json.Marshal(sum)
	if err == nil {
		err = safefile.Replace(string(b), text, 0o600)
	}
	return errors.Join(err, lock.Close())
}
