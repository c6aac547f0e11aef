package control

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/rundir"
)

const (
	pollInterval = 10 * time.Millisecond
	// AliveTimeout is how long a daemon may take to start, or to show that it is alive.
	AliveTimeout = 10 * time.Second
	// answerTimeout is long enough for a daemon that is still checking its providers.
	answerTimeout = 2 * time.Minute
)

// ErrNotRunning reports a directory with no daemon.
var ErrNotRunning = errors.New("no tfpool is serving")

// Client sends commands to the daemon of one directory.
type Client struct {
	Dir string
	// DialTimeout is how long to wait for a daemon that was launched a moment ago.
	DialTimeout time.Duration
	// HeaderTimeout, if set, is how soon an answer must begin.
	HeaderTimeout time.Duration

	// waitsForBody lifts the limit on how long the rest of an answer may take.
	waitsForBody bool
}

// Status asks the daemon what it holds.
func (c Client) Status() (status Status, err error) {
	body, _, err := c.request(http.MethodGet, "/status", nil)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Reattach returns the value of TF_REATTACH_PROVIDERS for the daemon's providers.
func (c Client) Reattach() (string, error) {
	body, _, err := c.request(http.MethodGet, "/reattach", nil)
	return string(body), err
}

// Share asks the daemon to serve a run.
func (c Client) Share(request ShareRequest) (response ShareResponse, err error) {
	body, err := json.Marshal(request)
	if err == nil {
		body, _, err = c.request(http.MethodPost, ShareRoute, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &response)
	}
	return response, err
}

// Recycle retires all backends and drops cached replies. Once it returns, no new session
// gets an old backend or reply.
func (c Client) Recycle() error {
	_, _, err := c.request(http.MethodPost, "/recycle", nil)
	return err
}

// Stop returns when the daemon has exited. With force, it does not wait for runs to finish first.
func (c Client) Stop(force bool) (report StopReport, err error) {
	path := "/stop?report"
	if force {
		path += "&force"
	}
	c.waitsForBody = true
	body, id, err := c.request(http.MethodPost, path, nil)
	// A daemon with nothing to wait for may be gone before it answers.
	if err != nil && !errors.Is(err, ErrHungUp) {
		return report, err
	}
	for id.Running() || id.Pid == 0 && c.listening() {
		time.Sleep(pollInterval)
	}
	_ = json.Unmarshal(body, &report) // an earlier release sends none
	return report, nil
}

func (c Client) listening() bool {
	conn, err := c.dial()
	return err == nil && conn.Close() == nil
}

// ErrOlder reports a daemon that does not know a request.
var ErrOlder = errors.New("it is an earlier release: stop it and start this version")

// StopOlder stops a daemon of an earlier release, which cannot make way by itself. It reports false, and does
// nothing, if an operator has started the daemon, or it has runs: a stop could end their writes.
func (c Client) StopOlder() bool {
	status, err := c.Status()
	_, daemon, readErr := caller.OfPid(status.Pid)
	if err != nil || readErr != nil {
		return errors.Is(err, ErrNotRunning) || errors.Is(err, ErrHungUp)
	}
	if !slices.Contains(daemon.Args, "--"+OnDemandFlag) || status.Runs > 0 || status.IdleSeconds == 0 {
		return false
	}
	_, _, _ = c.request(http.MethodPost, "/stop", nil) // it may be gone before it answers
	return true
}

// ErrHungUp reports a daemon that is gone.
var ErrHungUp = errors.New("it exited before it answered: see its log")

func (c Client) request(method, path string, payload []byte) (body []byte, id caller.ID, err error) {
	conn, err := c.dial()
	if err != nil {
		return nil, id, err
	}
	defer func() { _ = conn.Close() }()
	peer, err := caller.PeerOf(conn)
	if err == nil {
		id, err = caller.Identify(peer)
	}
	if err == nil || errors.Is(err, caller.ErrOtherNamespace) { // a sidecar daemon is in another pid namespace
		body, err = c.exchange(conn, method, path, payload)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		err = ErrHungUp
	}
	if err != nil {
		return nil, id, fmt.Errorf("the daemon in %q: %w", c.Dir, err)
	}
	return body, id, nil
}

func (c Client) exchange(conn net.Conn, method, path string, payload []byte) ([]byte, error) {
	request, err := http.NewRequest(method, "http://tfpool"+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Close = true
	if err := errors.Join(conn.SetDeadline(time.Now().Add(cmp.Or(c.HeaderTimeout, answerTimeout))), request.Write(conn)); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNotFound {
		return nil, ErrOlder
	} else if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %q: stop it and start this version", response.Status)
	}
	deadline := time.Now().Add(answerTimeout)
	if c.waitsForBody {
		deadline = time.Time{}
	}
	if err := conn.SetDeadline(deadline); err != nil {
		return nil, err
	}
	return io.ReadAll(response.Body)
}

func (c Client) dial() (net.Conn, error) {
	for deadline := time.Now().Add(c.DialTimeout); ; time.Sleep(pollInterval) {
		dir, err := rundir.Resolve(c.Dir)
		if err != nil {
			return nil, err
		}
		conn, err := net.Dial("unix", rundir.ControlSocket(dir))
		if !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ECONNREFUSED) {
			return conn, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w %q: the next plan through the shim starts one; if yours is elsewhere, name its directory with --dir", ErrNotRunning, dir)
		}
	}
}
