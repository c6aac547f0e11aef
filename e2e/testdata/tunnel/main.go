// Tunnel plays the programs that open a tunnel from an "external" data source.
// "tunnel ADDRESS TARGET" leaves a process that answers HTTP at ADDRESS with the
// word TARGET. That process ends when the provider's parent does, which such
// programs take for the CLI.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

func main() {
	if len(os.Args) == 3 {
		open(os.Args[1], os.Args[2])
	} else {
		serve(os.Args[2], must(strconv.Atoi(os.Args[3])))
	}
}

// open listens before it returns, so that the tunnel is ready for the next data source.
func open(address, target string) {
	owner := must(must(procfs.NewProc(os.Getppid())).Stat()).PPID
	listener := must(net.ListenTCP("tcp", must(net.ResolveTCPAddr("tcp", address))))
	server := exec.Command(os.Args[0], address, target, strconv.Itoa(owner))
	server.ExtraFiles = []*os.File{must(listener.File())}
	if err := server.Start(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf(`{"url": "http://%s", "owner": "%d", "server": "%d"}`, address, owner, server.Process.Pid)
}

func serve(target string, owner int) {
	listener := must(net.FileListener(os.NewFile(3, "listener")))
	go func() {
		log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, target) })))
	}()
	for alive(owner) {
		time.Sleep(20 * time.Millisecond)
	}
}

func alive(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && stat.State != "Z"
}

func must[V any](value V, err error) V {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
