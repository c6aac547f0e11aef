# The race detector needs a C compiler. Without one, run: make test RACE=
RACE = -race

.PHONY: build demo test lint bench soak chaos release go

build: go
	CGO_ENABLED=0 go build -trimpath -o bin/tfpool ./cmd/tfpool

demo: build
	@go run ./e2e/demo

test: go
	@go run ./e2e/get
	@test "$$(id -u)" = 0 || echo "NOT RUN: the tests that act as a second user, which need root"
	TFPOOL_TEST_UNPRIVILEGED=1 go test $(RACE) -count=1 -parallel=4 -timeout=30m ./...

lint: go
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet ./...
	linter=$$(go run ./e2e/get linter) && "$$linter" run

bench: go
	@go run ./e2e/bench $(FLAGS)

soak: go
	@go run ./e2e/soak

chaos: go
	@go run ./e2e/soak -faults=1000 -seed=$(or $(SEED),1)

release: go
	@buildah=$$(go run ./e2e/get buildah) && BUILDAH=$$buildah deploy/release.sh

go:
	@command -v go >/dev/null || { echo "go is missing: install Go 1.26 or later"; exit 1; }
