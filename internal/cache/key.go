package cache

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
)

// Key is the name of an entry's file.
type Key string

const localPrefix = "local-"

// PublicKey is the same on every machine. Nothing in from may be a secret.
func PublicKey(from []byte) Key { return Key(fmt.Sprintf("%.20x", sha256.Sum256(from))) }

// LocalKey is good until this machine reboots. It is keyed with the kernel's boot id, which
// is random and is not stored, so nobody with a copy of the cache can test guesses at from.
func LocalKey(from []byte) Key {
	sum := hmac.New(sha256.New, bootID())
	sum.Write(from)
	return Key(fmt.Sprintf("%s%.20x", localPrefix, sum.Sum(nil)))
}

var bootID = sync.OnceValue(func() []byte {
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil && len(id) > 0 {
		return id
	}
	return []byte(rand.Text()) // local entries then serve this process alone
})

func (k Key) mode() fs.FileMode {
	if strings.HasPrefix(string(k), localPrefix) {
		return 0o600
	}
	return 0o644
}
