//go:build linux

package own

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/workspace"
)

// answerOnce plays a daemon that gives these answers to a Join, and then hangs up.
func answerOnce(t *testing.T, dir string, answers ...control.Room) {
	listener, err := rundir.Listen(rundir.ControlSocket(dir))
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		in := bufio.NewReader(conn)
		_, _ = http.ReadRequest(in)
		_ = json.NewDecoder(in).Decode(&control.Join{})
		for _, room := range answers {
			_ = json.NewEncoder(conn).Encode(room)
		}
	}()
}

func TestSessionsTakeTurnsOnlyUnderALimitThatTheDaemonGives(t *testing.T) {
	waiting := control.Room{Waiting: true}
	for name, c := range map[string]struct {
		answers    []control.Room
		takesTurns bool
		timedOut   string
	}{
		"no daemon":                     {},
		"no limit":                      {answers: []control.Room{{Resizes: true}}},
		"a limit, after a wait":         {answers: []control.Room{waiting, waiting, {Backends: 1, Resizes: true}}, takesTurns: true},
		"a release that grants once":    {answers: []control.Room{{Backends: 1}}},
		"a daemon that exits meanwhile": {answers: []control.Room{waiting}},
		"no room in time":               {answers: []control.Room{waiting, {TimedOut: "too late"}}, timedOut: "too late"},
	} {
		config := settings.New()
		dir, err := rundir.Make(shortDir(t))
		check(t, err)
		if config.Proxy.Dir = dir; c.answers != nil {
			answerOnce(t, dir, c.answers...)
		}
		r := newReporter(config, Request{AskForRoom: true, Prospect: &workspace.Prospect{}})
		if room := r.askForRoom(t.Context()); r.takesTurns != c.takesTurns || room.TimedOut != c.timedOut {
			t.Errorf("%s: takes turns: %t, in %+v", name, r.takesTurns, room)
		}
		r.close()
	}
}

// shortDir has room in its path for a socket's name.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "tfp")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
