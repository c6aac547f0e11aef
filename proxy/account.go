package proxy

import "github.com/tfpool/tfpool/internal/ledger"

// Account says what the proxy has saved, and what it has had to spend. All its times are
// estimates, from the times that it measured when it did the same work.
type Account = ledger.Account

// Cost is work that was done for one cause. It holds names, and no value.
type Cost = ledger.Cost

// Account covers this Proxy's own sessions. Unlike that of Status, it includes what the runs under way have saved so far.
func (p *Proxy) Account() Account {
	p.settling.Lock()
	defer p.settling.Unlock()
	_, _, account := p.stats.snapshot()
	runs, _ := p.register.connected()
	for _, r := range runs {
		ledger.Add(&account, Account{Saved: r.saved()})
	}
	return account
}
