// Package report is what the test provider tells the tests about itself.
package report

// Process describes the process that answered a read of test_process.
type Process struct {
	Pid        int
	Dir        string
	Umask      int
	Env        []string
	Configures int

	Label, Credentials string
	// File is read on each call, and CachedFile once in the process's life.
	File, CachedFile string
}
