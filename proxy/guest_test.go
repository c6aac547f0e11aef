package proxy_test

import (
	"encoding/json"
	"testing"

	"github.com/tfpool/tfpool/proxy"
)

// A report may come from another release. Whatever it holds, the status must still be served, and count no run afterwards.
func FuzzReport(f *testing.F) {
	f.Add([]byte(`{"Status": {"backends": [{"pid": 0}], "waiting": [{}], "sessions": {"misses": {"a": 1}, "decisions": [{"count": 1}]}},
		"Writes": [{"Source": "hashicorp/aws", "Group": "g"}], "Calls": [{"Seconds": 1, "Labels": {"a": "b"}}]}`))
	f.Add([]byte(`null`))
	p, err := proxy.New(proxy.Config{Dir: shortTempDir(f)})
	check(f, err)
	f.Cleanup(p.Close)
	f.Fuzz(func(t *testing.T, report []byte) {
		guest := p.Host(0, "apply")
		_ = guest.Receive(report)
		_, err := json.Marshal(p.Status())
		check(t, err)
		guest.Close()
		if status := p.Status(); status.Runs+len(status.Backends)+len(status.Waiting) > 0 {
			t.Errorf("left behind: %+v", status)
		}
	})
}

func TestAProxyFromNewHasAReport(t *testing.T) {
	p, err := proxy.New(proxy.Config{Dir: shortTempDir(t)})
	check(t, err)
	defer p.Close()
	guest := p.Host(0, "plan")
	defer guest.Close()
	check(t, guest.Receive(p.Report()))
}
