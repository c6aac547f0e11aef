package daemon

import (
	"encoding/json"
	"time"
)

// bookInterval is the most of its account that a daemon which is killed takes with it.
const bookInterval = 2 * time.Second

// keepBook notes the daemon's account whenever it has changed, so that status can show it after the daemon's end.
func (d *daemon) keepBook() {
	book, noted := d.config.Book(), ""
	_ = book.BeginDaemon() // here and below, it is only an estimate
	for ended := false; !ended; {
		select {
		case <-d.life.Done():
			ended = true
		case <-time.After(bookInterval):
		}
		account := d.proxy.Status().Account
		if now, _ := json.Marshal(account); string(now) != noted && len(account.Saved)+len(account.Avoidable)+len(account.Expected) > 0 {
			_, noted = book.NoteDaemon(account), string(now)
		}
	}
}
