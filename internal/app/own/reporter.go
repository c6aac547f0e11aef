package own

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"os"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/telemetry"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/server"
)

const (
	// reportInterval is the longest time between reports. A change is reported at once.
	reportInterval = 500 * time.Millisecond
	// reportGap keeps a burst of changes from becoming a burst of reports.
	reportGap = 2 * time.Millisecond
)

// reporter keeps the daemon informed, if there is one. It has a goroutine of its own, so no call waits for the daemon.
type reporter struct {
	client control.Client
	join   control.Join
	asks   bool
	// log is where records go while there is no daemon.
	log     *slog.Logger
	relay   telemetry.Relay
	changed chan struct{}
	book    ledger.Book
	// short gets a channel from each session that finds no room, and closes it when the daemon has been asked.
	short chan chan struct{}
	// limit is the run's own max-backends, and takesTurns is set while the daemon's applies too.
	limit      int
	takesTurns bool

	link      *control.Link // nil while there is no daemon
	exporters *telemetry.Telemetry
	stop      func()
}

func newReporter(config *settings.Settings, request Request) *reporter {
	r := &reporter{
		client: control.Client{Dir: config.Proxy.Dir, HeaderTimeout: control.AliveTimeout}, asks: request.AskForRoom,
		join: control.Join{Pid: request.Pid, Command: request.Prospect.Command},
		log:  slog.New(slog.DiscardHandler), changed: make(chan struct{}, 1), stop: func() {}, book: config.Book(),
		short: make(chan chan struct{}), limit: cmp.Or(config.Proxy.MaxBackends, math.MaxInt32),
	}
	if dir, err := rundir.Make(config.Proxy.Dir); err == nil {
		r.log = config.Logger(rundir.LogIn(dir))
	}
	for _, referral := range request.Referrals {
		r.join.Sources = append(r.join.Sources, string(referral.Source))
	}
	return r
}

// askForRoom waits for room for the run's first backend. That is the only time that the run waits for another.
// With none, it returns the zero Room.
func (r *reporter) askForRoom(run context.Context) control.Room {
	join := r.join
	join.Backends = 1 // a later link waits for none
	if !r.asks {
		return control.Room{}
	}
	link, err := r.client.Link(join)
	if err != nil {
		return control.Room{}
	}
	defer context.AfterFunc(run, link.Close)()
	room, err := link.AwaitRoom()
	if err != nil {
		link.Close()
		return control.Room{}
	}
	r.link, r.takesTurns = link, room.Resizes && room.Backends > 0
	return room
}

// askForMore returns when the proxy has all the room that the daemon can give it.
func (r *reporter) askForMore(run context.Context) {
	asked := make(chan struct{})
	select {
	case r.short <- asked:
		<-asked
	case <-run.Done():
	}
}

// resize gives back the room that the proxy does not use, and asks for what it lacks.
func (r *reporter) resize(p *server.Server) {
	if !r.takesTurns {
		return
	}
	var wanted int
	inUse := p.Resize(func(present, needed int) int {
		wanted = min(max(needed, 1), r.limit)
		return min(present, wanted)
	})
	var room control.Room
	if r.link != nil && r.link.Send(control.Update{Backends: max(wanted, inUse), Asks: true}) == nil {
		room, _ = r.link.AwaitRoom()
	}
	p.Resize(func(present, _ int) int {
		switch {
		case room.Backends == 0: // the daemon is gone, and its limit with it
			r.takesTurns = false
			return r.limit
		case room.Crowded:
			return max(1, min(present, room.Backends-1))
		}
		return min(room.Backends, r.limit)
	})
}

// instruments send everything through the daemon. With none, the run's own OTEL_* variables apply.
func (r *reporter) instruments(room control.Room) (*slog.Logger, trace.TracerProvider, metric.MeterProvider) {
	log := r.relay.Logger()
	switch {
	case r.link == nil:
		r.exporters, _ = telemetry.Start(log, false) // it exports what it can
		return log, r.exporters.Traces, r.exporters.Metrics
	case room.Traces:
		return log, r.relay.Traces(), nil
	}
	return log, nil, nil
}

func (r *reporter) notify() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *reporter) begin(p *server.Server, fallbacks []string) {
	r.send(p, fallbacks)
	stopping, done := make(chan struct{}), make(chan struct{})
	r.stop = func() {
		close(stopping)
		<-done
		if r.send(p, nil); r.link == nil {
			_ = r.book.Add(p.Account()) // it is only an estimate
		}
	}
	go func() {
		defer close(done)
		ticker := time.NewTicker(reportInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stopping:
				return
			case asked := <-r.short:
				r.resize(p)
				close(asked)
			case <-r.changed:
			case <-ticker.C:
				r.resize(p)
			}
			r.send(p, nil)
			time.Sleep(reportGap)
		}
	}()
}

// send looks for a daemon if it has none, since one that has started meanwhile must hear of writes too.
func (r *reporter) send(p *server.Server, fallbacks []string) {
	update := control.Update{Report: p.Report(), Telemetry: r.relay.Take(), Fallbacks: fallbacks}
	if !r.takesTurns { // so that idle backends make way for the run's
		p.Resize(func(present, needed int) int { update.Backends = max(needed, 1); return present })
	}
	for range 2 {
		if r.link == nil {
			r.link, _ = r.client.Link(r.join)
		}
		if r.link == nil {
			break
		}
		if r.link.Send(update) == nil {
			return
		}
		r.link.Close()
		r.link = nil
		r.resize(p)
	}
	telemetry.WriteLog(r.log, update.Log)
	for _, reason := range fallbacks {
		r.log.Warn(control.FallbackMessage, "pid", os.Getppid(), "reason", reason)
	}
}

func (r *reporter) close() {
	r.stop()
	if r.link != nil {
		r.link.Close()
	}
	if r.exporters != nil {
		r.exporters.Close()
	}
}
