package safefile

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"time"
)

// Seal lets a file keep its Stamp while hard links to it come and go, each of which moves its ctime.
//
// It gives the file a time of modification whose nanoseconds are a checksum of its inode, its size and the
// seconds. A write sets another time and a copy has another inode, so neither leaves a sealed file.
func Seal(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// The seconds are random, so that a later file with the same inode and size gets another stamp.
	seconds := time.Now().Add(-time.Minute - rand.N(12*time.Hour)).Unix()
	return os.Chtimes(path, time.Time{}, time.Unix(seconds, StampOf(info).sealAt(seconds)))
}

// Sealed reports whether the file is as Seal left it.
func (s Stamp) Sealed() bool {
	return s.Modified%int64(time.Second) == s.sealAt(s.Modified/int64(time.Second))
}

func (s Stamp) sealAt(seconds int64) int64 {
	return int64(crc32.ChecksumIEEE(fmt.Append(nil, s.Inode, s.Size, seconds))) % int64(time.Second)
}
