//go:build !linux

package providerlog

import "os"

func openToAppend(string) *os.File { return nil }
func openStderr(int) *os.File      { return nil }

// ShareStderr does nothing.
func ShareStderr() {}
