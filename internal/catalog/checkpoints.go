package catalog

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding"
	"fmt"
	"hash"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
)

const (
	// sectionSize is the distance between two checkpoints. It is a multiple of SHA-256's block of
	// 64 bytes, since the state within a block holds bytes of the file.
	sectionSize = 16 << 20
	// chunkSize is what one read takes. It is small enough to stay in the processor's cache until it is hashed.
	chunkSize = 64 << 10
	// namingBytes is how much of a file goes into the name of its checkpoints.
	namingBytes = 64 << 10
	// maxHashers bounds the goroutines, and so the buffers, that one file gets.
	maxHashers = 8
)

// checkpoint is SHA-256's state between two sections of a file.
//
// SHA-256 is serial: each section starts from the state that the one before it ends in. With
// the checkpoints of an earlier time, all sections can be hashed at once. Checkpoints are only
// guesses, and are never trusted: a section's result counts only if the section before it
// really ended in the checkpoint that it started from.
type checkpoint []byte

// resumable is a hash that can save and restore its state, as that of crypto/sha256 can.
type resumable interface {
	hash.Hash
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func newSHA256() resumable {
	sum, _ := sha256.New().(resumable) // its documentation promises this
	return sum
}

func resume(from checkpoint) (resumable, error) {
	sum := newSHA256()
	return sum, sum.UnmarshalBinary(from)
}

// beginning is the state before the first byte. All checkpoints have its length.
var beginning, _ = newSHA256().MarshalBinary() // SHA-256's never fails

// sections is a file, cut into parts of one length. The last may be shorter.
type sections struct {
	file         io.ReaderAt
	size, length int64
}

// hashed is the result for one section.
type hashed struct {
	from, to checkpoint
	// pace is the time that the whole file would take at this section's speed.
	pace time.Duration
}

// digest returns the file's SHA-256. It uses the checkpoints on disk, and corrects them.
func (s sections) digest(disk *cache.Cache) (digest, error) {
	results := make([]hashed, (s.size+s.length-1)/s.length)
	var key cache.Key
	var stored []byte
	if len(results) > 1 {
		key = s.key()
		stored, _ = disk.Get(key)
		s.hashAtOnce(results, stored)
	}
	var took time.Duration // goes by the fastest section, since those hashed at once can slow each other
	var checkpoints []byte
	state := checkpoint(beginning)
	for i, result := range results {
		if !bytes.Equal(result.from, state) {
			var err error
			if result, err = s.hash(i, state); err != nil {
				return digest{}, err
			}
		}
		checkpoints = append(checkpoints, state...)
		state, took = result.to, min(cmp.Or(took, result.pace), result.pace)
	}
	if n, _ := s.file.ReadAt(make([]byte, 1), s.size); n > 0 { // the CLI hashes to the end, whatever the stated size
		return digest{}, errChanging
	}
	if len(results) > 1 && !bytes.Equal(checkpoints, stored) {
		disk.Put(key, checkpoints)
	}
	sum, err := resume(state)
	if err != nil {
		return digest{}, err
	}
	return digest{fmt.Sprintf("%x", sum.Sum(nil)), took}, nil
}

// key names the checkpoints by the file's size and first bytes, which hold a Go program's build id.
func (s sections) key() cache.Key {
	from := bytes.NewBufferString(fmt.Sprintln("checkpoints", s.size, s.length))
	_, _ = from.ReadFrom(io.NewSectionReader(s.file, 0, namingBytes)) // hashing will meet the same error
	return cache.PublicKey(from.Bytes())
}

// hashAtOnce hashes each section from its stored checkpoint. If that fails, the section's result stays empty.
func (s sections) hashAtOnce(results []hashed, stored []byte) {
	if len(stored) != len(results)*len(beginning) {
		return
	}
	checkpoints, queue := slices.Collect(slices.Chunk(stored, len(beginning))), make(chan int)
	var hashers sync.WaitGroup
	defer hashers.Wait()
	defer close(queue)
	for range min(runtime.GOMAXPROCS(0), maxHashers) {
		hashers.Go(func() {
			for i := range queue {
				results[i], _ = s.hash(i, checkpoints[i])
			}
		})
	}
	for i := range results {
		queue <- i
	}
}

// hash takes one section from the state before it to the state after it.
func (s sections) hash(i int, from checkpoint) (hashed, error) {
	began := time.Now()
	sum, err := resume(from)
	if err != nil {
		return hashed{}, err
	}
	offset := int64(i) * s.length
	length := min(s.length, s.size-offset)
	if n, err := io.CopyBuffer(sum, io.NewSectionReader(s.file, offset, length), make([]byte, min(chunkSize, length))); err != nil || n < length {
		return hashed{}, cmp.Or(err, errChanging)
	}
	to, err := sum.MarshalBinary()
	return hashed{from, to, time.Duration(float64(time.Since(began)) * float64(s.size) / float64(length))}, err
}
