# The race detector needs a C compiler. Without one, run: make test RACE=
RACE = -race
# These tests chew through much data, which with the race detector takes gigabytes and many times as long.
BULKY = 'TestTheLargestMessage|TestWhatCannotBeRead|TestItTypeChecks'
# With a release's flags, all but the race detector's builds share one set of compiled libraries.
STATIC = CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath"

.PHONY: build demo test lint bench soak chaos release go

build: go
	$(STATIC) go build -o bin/tfpool ./cmd/tfpool

demo: build
	@$(STATIC) go run ./e2e/demo

test: go
	@$(STATIC) go run ./e2e/get
	@test "$$(id -u)" = 0 || echo "NOT RUN: the tests that act as a second user, which need root"
	$(STATIC) go test -vet=off -count=1 -run=$(BULKY) ./...
	TFPOOL_TEST_UNPRIVILEGED=1 go test $(RACE) -vet=off -count=1 -parallel=4 -timeout=30m -skip=$(BULKY) ./...

lint: go
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(STATIC) go vet ./...
	linter=$$($(STATIC) go run ./e2e/get linter) && $(STATIC) "$$linter" run

bench: go
	@$(STATIC) go run ./e2e/bench $(FLAGS)

soak: go
	@$(STATIC) go run ./e2e/soak

chaos: go
	@$(STATIC) go run ./e2e/soak -faults=1000 -seed=$(or $(SEED),1)

release: go
	@buildah=$$($(STATIC) go run ./e2e/get buildah) && BUILDAH=$$buildah deploy/release.sh

go:
	@command -v go >/dev/null || { echo "go is missing: install Go 1.26 or later"; exit 1; }
