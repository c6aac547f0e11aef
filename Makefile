# The race detector needs a C compiler. Without one, run: make test RACE=
RACE = -race
# These tests handle so much data that the race detector would need gigabytes, so its builds leave them out.
# They are in files named bulky_test.go, and only those packages are built for them.
BULKY = 'TestTheLargestMessage|TestWhatCannotBeRead|TestItTypeChecks|TestLarge'
# The end-to-end tests of "make quick".
QUICK = 'TestResultsEqual|TestThePoolDoesNotMix|TestReadersShare|TestTheShimIsInvisible|TestALostBackend'
# The end-to-end tests whose tfpool has the race detector. It is too slow for all of them.
RACED = 'TestThePoolDoesNotMix|TestReadersShare|TestALostBackend|TestWritesInTheDaemon|TestAStopWaits|TestADaemonM|TestAPlansTrace|TestAppliesRecordEverything|TestEviction'
# With a release's flags, all builds share one set of compiled libraries, and the race detector's another.
TRIMMED = GOFLAGS="$$(go env GOFLAGS) -trimpath"
STATIC = CGO_ENABLED=0 $(TRIMMED)

.PHONY: build demo quick test tools lint bench soak chaos release go

build: go
	$(STATIC) go build -o bin/tfpool ./cmd/tfpool

demo: build
	@$(STATIC) go run ./e2e/demo

quick: go
	$(STATIC) go test -vet=off -skip=$(BULKY) ./cmd/... ./internal/... ./pool ./proxy
	$(STATIC) go test -vet=off -count=1 -run=$(QUICK) ./e2e

test: go
	@test "$$(id -u)" = 0 || sed -n 's/^func \(Test[A-Za-z]*\).*/NOT RUN, since it needs root: \1/p' e2e/root_test.go
	@git cat-file -e df3ec3f 2>/dev/null || echo "NOT RUN, since it needs the git history: TestTheFirstReleaseAndThisOneReplaceEachOthersDaemons"
	$(STATIC) go test -vet=off -count=1 -timeout=5m -run=$(BULKY) $(dir $(wildcard ./*/bulky_test.go ./*/*/bulky_test.go))
	$(TRIMMED) go test $(RACE) -vet=off -count=1 -p=4 -skip=$(BULKY) $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v '/e2e$$')
	$(STATIC) go test -vet=off -count=1 -timeout=40m ./e2e $(if $(RACE),-raced=$(RACED)) $(FLAGS)

tools: go
	$(STATIC) go run ./e2e/get -tests

lint: go
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(STATIC) go vet ./...
	linter=$$($(STATIC) go run ./e2e/get) && $(STATIC) "$$linter" run

bench: go
	@$(STATIC) go run ./e2e/bench $(FLAGS)

soak: go
	@$(STATIC) go run ./e2e/soak $(FLAGS)

chaos: go
	@$(STATIC) go run ./e2e/soak -rounds=40 -seed=$(or $(SEED),1)
	@$(STATIC) go run ./e2e/soak -faults=1000 -seed=$(or $(SEED),1)

release: go
	@deploy/release.sh

go:
	@command -v go >/dev/null || { echo "go is missing: install Go 1.26 or later"; exit 1; }
