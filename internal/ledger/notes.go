package ledger

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tfpool/tfpool/internal/cache"
)

// notesInMemory is enough for some forty provider packages.
const notesInMemory = 256

// notes keep what the account needs to know of earlier runs, which may have had other
// proxies. No decision depends on them.
type notes struct {
	disk   *cache.Cache
	memory *lru.Cache[cache.Key, []byte]
}

func newNotes(disk *cache.Cache) *notes {
	memory, _ := lru.New[cache.Key, []byte](notesInMemory) // only a size below one is an error
	return &notes{disk: disk, memory: memory}
}

// get prefers the disk, where another process may have put a newer note.
func (n *notes) get(key cache.Key) []byte {
	note, ok := n.disk.Get(key)
	if !ok {
		note, _ = n.memory.Get(key)
	}
	return note
}

func (n *notes) put(key cache.Key, note []byte, lasting bool) {
	n.memory.Add(key, note)
	if lasting {
		n.disk.Put(key, note)
	}
}
