package proxy

import (
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/server"
)

// Status is the proxy at one moment. It holds no payload and no variable's value.
type Status = ledger.Status

// ProviderStatus is one served program.
type ProviderStatus = ledger.ProviderStatus

// BackendStatus is one provider process.
type BackendStatus = ledger.BackendStatus

// WaitingCall is a call that has no backend yet.
type WaitingCall = ledger.WaitingCall

// Holder is a run that holds backends, or room for those of its own proxy.
type Holder = ledger.Holder

// SessionStatus counts how sessions got their configured backends.
type SessionStatus = ledger.SessionStatus

// Miss says why a session needed a new backend that it could have done without. It holds names, and no value.
type Miss = ledger.Miss

// Decision says what sessions of a provider got, and why.
type Decision = ledger.Decision

// PoolStatus holds totals since the start.
type PoolStatus = ledger.PoolStatus

// ReplyStatus describes the remembered replies.
type ReplyStatus = ledger.ReplyStatus

// SchemaStatus counts the schemas served, once for each run and provider.
type SchemaStatus = ledger.SchemaStatus

// WholeSchema says why a run got a schema untrimmed. If that is expected, it has no cure.
type WholeSchema = ledger.WholeSchema

// Account says what the proxy has saved, and what it has had to spend. All its times are
// estimates, from the times that it measured when it did the same work.
type Account = ledger.Account

// Cost is work that was done for one cause. It holds names, and no value.
type Cost = ledger.Cost

// InterruptedRun is a run that may write, and that Interrupt has cut short.
type InterruptedRun = server.InterruptedRun
