package proxy

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
)

// NewOwn returns a run's own proxy. It has no directory and shares nothing. Its backends have
// this process's terminal, process group, input and open files, as the CLI's own providers would.
//
// It calls changed, which must not block, when Report has something new. With timings,
// the reports hold the duration of each call, for the metrics of the proxy that gets them.
func NewOwn(config Config, changed func(), timings bool) (*Proxy, error) {
	config.AssumeOwnContext, config.AdvertisedPid = false, 0
	if err := config.complete(); err != nil {
		return nil, err
	}
	return newProxy(config, &outbox{changed: changed, timings: timings, writes: map[write]struct{}{}})
}

// TakeTurns lets a proxy from NewOwn find more room. It calls ask when a session has none, and takes
// no backend from another session until that has returned. Call it before the proxy serves anything.
func (p *Proxy) TakeTurns(ask func()) { p.own.ask = ask }

// Resize is the pool's, for a proxy from NewOwn.
func (p *Proxy) Resize(limit func(present, wanted int) int) int { return p.pool.Resize(limit) }

func (o *outbox) askForRoom() {
	if o != nil && o.ask != nil {
		o.ask()
	}
}

func (p *Proxy) defaultReferral() sharing.Reason {
	if p.own != nil {
		return sharing.NoDaemon
	}
	return ""
}

// Report returns, for Guest.Receive, what a proxy from NewOwn holds and what it has done.
func (p *Proxy) Report() []byte {
	r := report{Status: p.Status()}
	p.own.mu.Lock()
	r.Writes, r.Calls = slices.Collect(maps.Keys(p.own.writes)), p.own.calls
	clear(p.own.writes)
	p.own.calls = nil
	p.own.mu.Unlock()
	encoded, _ := json.Marshal(r) // it holds only strings and numbers
	return encoded
}

// report is what a run's own proxy tells the daemon. Status holds totals, and the rest is new.
type report struct {
	Status Status
	Writes []write
	Calls  []timing
}

// write says that a provider block was written under.
type write struct {
	Source reattach.Source
	Group  string
}

type timing struct {
	Seconds float64
	Labels  map[attribute.Key]string
}

// maxTimings bounds the outbox if nobody empties it.
const maxTimings = 10000

// outbox holds what a run's own proxy has yet to report. It is nil in any other proxy, and then does nothing.
type outbox struct {
	changed func()
	timings bool
	ask     func()

	mu     sync.Mutex
	writes map[write]struct{}
	calls  []timing
}

func (o *outbox) notify() {
	if o != nil {
		o.changed()
	}
}

func (o *outbox) wantsTimings() bool { return o != nil && o.timings }

func (o *outbox) noteWrite(w write) {
	if o == nil {
		return
	}
	defer o.changed()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.writes[w] = struct{}{}
}

func (o *outbox) noteCall(took time.Duration, attributes []attribute.KeyValue) {
	if !o.wantsTimings() {
		return
	}
	call := timing{took.Seconds(), map[attribute.Key]string{}}
	for _, a := range attributes {
		call.Labels[a.Key] = a.Value.AsString()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.calls) < maxTimings {
		o.calls = append(o.calls, call)
	}
}
