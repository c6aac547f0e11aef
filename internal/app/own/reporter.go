package own

import (
	"context"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/telemetry"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/proxy"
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
	account Account

	link      *control.Link // nil while there is no daemon
	exporters *telemetry.Telemetry
	stop      func()
}

func newReporter(config *settings.Settings, request Request) *reporter {
	r := &reporter{
		client: control.Client{Dir: config.Proxy.Dir, HeaderTimeout: control.AliveTimeout}, asks: request.AskForRoom,
		join: control.Join{Pid: request.Pid, Command: request.Prospect.Command},
		log:  slog.New(slog.DiscardHandler), changed: make(chan struct{}, 1), stop: func() {}, account: request.Account,
	}
	if dir, err := rundir.Make(config.Proxy.Dir); err == nil {
		r.log = config.Logger(rundir.LogIn(dir))
	}
	for _, referral := range request.Referrals {
		r.join.Sources = append(r.join.Sources, string(referral.Source))
		r.join.Backends += referral.Processes
	}
	return r
}

// askForRoom is the only time that the run waits for the daemon. With none, it returns the zero Room.
func (r *reporter) askForRoom(run context.Context) control.Room {
	join := r.join
	r.join.Backends = 0 // a later link only reports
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
	r.link = link
	return room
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

func (r *reporter) begin(p *proxy.Proxy, fallbacks []string) {
	for _, reason := range fallbacks {
		r.account.Head += describe.Printable(LeftToCLIMessage+reason) + "\n"
	}
	r.writeAccount(p, r.account.Update)
	r.send(p, fallbacks)
	stopping, done := make(chan struct{}), make(chan struct{})
	r.stop = func() {
		close(stopping)
		<-done
		r.writeAccount(p, r.account.Finish)
		r.send(p, nil)
	}
	go func() {
		defer close(done)
		for {
			select {
			case <-stopping:
				return
			case <-r.changed:
			case <-time.After(reportInterval):
			}
			r.writeAccount(p, r.account.Update)
			r.send(p, nil)
			time.Sleep(reportGap)
		}
	}()
}

func (r *reporter) writeAccount(p *proxy.Proxy, write func(string) error) {
	if r.account.To == "" {
		return
	}
	if err := write(describe.Account(p.Account())); err != nil {
		r.log.Warn(NoAccountMessage, "reason", err)
		r.account.To = ""
	}
}

// send looks for a daemon if it has none, since one that has started meanwhile must hear of writes too.
func (r *reporter) send(p *proxy.Proxy, fallbacks []string) {
	update := control.Update{Report: p.Report(), Telemetry: r.relay.Take(), Fallbacks: fallbacks}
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
