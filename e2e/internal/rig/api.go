package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"time"
)

// API is a service on loopback for the restapi and http providers. It counts requests, and answers 429 above its quota.
type API struct {
	// Quota is the most requests that it serves at once, or 0 for any number.
	Quota int
	// Latency is how long it takes over each.
	Latency time.Duration
	// Gather holds the first requests until this many are in flight. That shows what a client can reach, however busy the machine is.
	Gather int
	URL    string

	mu       sync.Mutex
	inFlight int
	count    Count
	gathered chan struct{}
}

// Count is what an API has seen.
type Count struct {
	Arrivals              []time.Time
	MostInFlight, Refused int
}

// StartAPI serves one for the rest of the test.
func (l *Lab) StartAPI(a *API) *API {
	a.gathered = make(chan struct{})
	server := httptest.NewServer(a)
	l.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// TakeCount returns the count since the last call.
func (a *API) TakeCount() (count Count) {
	a.mu.Lock()
	defer a.mu.Unlock()
	count, a.count, a.gathered = a.count, Count{}, make(chan struct{})
	return count
}

// gatherTimeout only ends a hang.
const gatherTimeout = time.Minute

// ServeHTTP answers a write with its own body, and a read with an object that has only its id.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	gathered, refused := a.arrive()
	if refused {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	select {
	case <-gathered:
	case <-time.After(gatherTimeout):
	}
	time.Sleep(a.Latency)
	a.mu.Lock()
	a.inFlight--
	a.mu.Unlock()
	if len(body) == 0 {
		body = fmt.Appendf(nil, `{"id":%q}`, path.Base(r.URL.Path))
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}

func (a *API) arrive() (gathered <-chan struct{}, refused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count.Arrivals = append(a.count.Arrivals, time.Now())
	if a.Quota > 0 && a.inFlight == a.Quota {
		a.count.Refused++
		return nil, true
	}
	if a.inFlight++; a.inFlight > a.count.MostInFlight {
		if a.count.MostInFlight = a.inFlight; a.inFlight == max(a.Gather, 1) {
			close(a.gathered)
		}
	}
	return a.gathered, false
}

// Objects is a configuration for the restapi provider, which makes one request in each create and each read.
// Half of its objects belong to a second alias.
func (a *API) Objects(count int) (config string) {
	for _, alias := range []string{"one", "other"} {
		config += fmt.Sprintf(`
provider "restapi" {
  alias                = %[1]q
  uri                  = %[2]q
  write_returns_object = true
  headers              = { Alias = %[1]q }
}
resource "restapi_object" %[1]q {
  provider = restapi.%[1]s
  count    = %[3]d
  path     = "/objects"
  data     = jsonencode({ id = "%[1]s${count.index}" })
}
`, alias, a.URL, count/2)
	}
	return config
}

// Pages is a configuration for the http provider, which makes one request for each.
func (a *API) Pages(count int) string {
	return fmt.Sprintf("data \"http\" \"page\" {\n  count = %d\n  url   = \"%s/${count.index}\"\n}\n", count, a.URL)
}
