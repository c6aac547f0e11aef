package server

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/rundir"
)

// home is where a Server has its sockets.
type home interface {
	// path is "" for a home that is no directory.
	path() string
	socketFor(name string) string
	// backendDir is as for process.Start.
	backendDir() *rundir.Dir
	mend(mayMakeDir bool, sockets []*rundir.Socket) error
	// checkRoom returns an error if runs that may take so many open files had better not depend on this Server.
	checkRoom(descriptors int) error
	close()
}

// directory is the daemon's home.
type directory struct{ dir *rundir.Dir }

func (d directory) path() string                 { return d.dir.Path }
func (d directory) socketFor(name string) string { return d.dir.ProviderSocket(name) }
func (d directory) backendDir() *rundir.Dir      { return d.dir }
func (d directory) close()                       { d.dir.Close() }

func (d directory) mend(mayMakeDir bool, sockets []*rundir.Socket) (err error) {
	if mayMakeDir {
		err = d.dir.Mend()
	} else if !d.dir.StillOurs() {
		err = fmt.Errorf("dir %q was removed", d.dir.Path)
	}
	for _, socket := range sockets {
		if err == nil {
			err = socket.Mend()
		}
	}
	return err
}

func (d directory) checkRoom(descriptors int) error {
	if descriptors > process.MaxDescriptors()/2 { // idle backends may have a third
		return errors.New("the runs under way may need all of the daemon's open files: raise ulimit -Hn")
	}
	return d.dir.CheckRoom()
}

// nowhere is the home of a run's own proxy. Its sockets are abstract, so nothing can be removed under it.
type nowhere struct{}

func (nowhere) path() string                      { return "" }
func (nowhere) socketFor(string) string           { return "@tfpool-" + rand.Text() }
func (nowhere) backendDir() *rundir.Dir           { return nil }
func (nowhere) mend(bool, []*rundir.Socket) error { return nil }
func (nowhere) checkRoom(int) error               { return nil }
func (nowhere) close()                            {}
