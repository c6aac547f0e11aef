package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/telemetry"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/pool"
)

// link reserves backend slots for a run's own proxy, and receives its reports until it disconnects.
func (d *daemon) link(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithCancel(d.life)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Time{})

	in, out := json.NewDecoder(buffered), json.NewEncoder(conn)
	var join control.Join
	if in.Decode(&join) != nil {
		return
	}
	if peer, _ := r.Context().Value(peerKey{}).(caller.Peer); !caller.SharesPids(peer) {
		join.Backends, join.Pid = 0, 0 // it is in another pid namespace: ignore its pids, but still hear of its writes
		_ = out.Encode(control.Room{})
	}
	guest := d.proxy.Host(join.Pid, join.Command)
	defer guest.Close()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if join.Backends > 0 {
			d.giveRoom(ctx, guest, join, out)
		}
	}()
	for {
		var update control.Update
		if in.Decode(&update) != nil || update.Report != nil && guest.Receive(update.Report) != nil {
			break
		}
		telemetry.WriteLog(d.Log, update.Log)
		d.exporters.Export(update.Spans)
		for _, reason := range update.Fallbacks {
			d.noteFallback(join.Pid, reason)
		}
		if update.Backends > 0 && join.Pid != 0 {
			<-answered
			if granted := guest.Resize(ctx, update.Backends); update.Asks {
				_ = out.Encode(control.Room{Backends: granted, Crowded: guest.Crowded()})
			}
		}
	}
	cancel()
	<-answered
}

func (d *daemon) giveRoom(ctx context.Context, guest *server.Guest, join control.Join, out *json.Encoder) {
	granted := make(chan control.Room)
	go func() {
		room := control.Room{Traces: d.exporters.Traces != nil, Metrics: d.exporters.Metrics != nil, Resizes: true}
		if backends, err := guest.Reserve(ctx, join.Sources, join.Backends); err == nil && d.config.Proxy.MaxBackends > 0 {
			room.Backends = backends
		} else if errors.Is(err, pool.ErrQueueTimeout) {
			room.TimedOut = err.Error()
		}
		granted <- room
	}()
	for {
		select {
		case room := <-granted:
			_ = out.Encode(room) // if the run is gone, the read loop in link sees that
			return
		case <-time.After(time.Second):
			_ = out.Encode(control.Room{Waiting: true})
		}
	}
}
