package control

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// LinkRoute is where a run's own proxy connects. After the HTTP request, each side sends
// lines of JSON. The proxy sends a Join and then Updates. The daemon sends a Room with
// Waiting set every second, a final Room when the wait is over, and one for each Update that asks.
const LinkRoute = "/v1/link"

// Join is the first message from a run's own proxy. Backends is how many slots it asks
// for. If that is 0, the proxy only sends reports.
type Join struct {
	// Pid is the CLI's.
	Pid      int
	Command  string
	Sources  []string
	Backends int
}

// Room answers a Join.
type Room struct {
	// Waiting marks a heartbeat: the daemon is alive, but has no free slots yet.
	Waiting bool
	// Backends is how many the proxy may have at once, or 0 if the daemon sets no limit.
	Backends int
	// Resizes is set if Updates can change Backends. A daemon of an earlier release grants room only once.
	Resizes bool
	// Crowded asks the proxy to do with one backend less, since another run has none.
	Crowded bool
	// TimedOut is the error if the run has waited for queue-timeout.
	TimedOut string
	// Traces and Metrics say what the daemon exports.
	Traces, Metrics bool
}

// Update is what the proxy sends whenever something has happened.
type Update struct {
	// Report is the result of server.Report.
	Report json.RawMessage `json:",omitempty"`
	Telemetry
	// Fallbacks are the reasons for which the proxy has left providers to the CLI.
	Fallbacks []string
	// Backends, if set, is how many the proxy wants room for from now on.
	Backends int
	// Asks for a Room in reply.
	Asks bool
}

// Telemetry is a proxy's spans and log records.
type Telemetry struct {
	Spans []Span
	Log   []LogRecord
}

// Span is a finished span. Its ids are in hexadecimal.
type Span struct {
	Name, Scope                              string
	Trace, ID, Parent, LinkedTrace, LinkedID string
	Kind                                     trace.SpanKind
	Status                                   codes.Code
	Start, End                               time.Time
	Attributes                               []Attribute
}

// LogRecord is one line of a log.
type LogRecord struct {
	Level      slog.Level
	Message    string
	Attributes []Attribute
}

// Attribute is a key and a value. The value is Number or Switch if one is set, and otherwise Text.
type Attribute struct {
	Key    string
	Text   string `json:",omitempty"`
	Number *int64 `json:",omitempty"`
	Switch *bool  `json:",omitempty"`
}

// Link is the connection from a run's own proxy to the daemon. The daemon keeps the
// proxy's slots reserved until it closes.
type Link struct {
	conn    net.Conn
	answers *json.Decoder
	timeout time.Duration
}

// Link connects and sends a Join, without waiting for an answer.
func (c Client) Link(join Join) (*Link, error) {
	conn, err := c.dial()
	if err != nil {
		return nil, err
	}
	l := &Link{conn, json.NewDecoder(conn), c.HeaderTimeout}
	_, err = conn.Write([]byte("POST " + LinkRoute + " HTTP/1.1\r\nHost: tfpool\r\nContent-Length: 0\r\n\r\n"))
	if err = errors.Join(err, json.NewEncoder(conn).Encode(join)); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// AwaitRoom waits for the daemon to reserve slots. It fails if no heartbeat arrives within
// the client's HeaderTimeout.
func (l *Link) AwaitRoom() (room Room, err error) {
	room.Waiting = true
	for room.Waiting && err == nil {
		room = Room{}
		err = errors.Join(l.conn.SetReadDeadline(time.Now().Add(l.timeout)), l.answers.Decode(&room))
	}
	return room, err
}

// Send fails if the daemon is gone, or has stopped reading.
func (l *Link) Send(update Update) error {
	return errors.Join(l.conn.SetWriteDeadline(time.Now().Add(time.Second)), json.NewEncoder(l.conn).Encode(update))
}

// Close disconnects, which releases the reserved slots.
func (l *Link) Close() { _ = l.conn.Close() }
