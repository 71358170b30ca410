# Go and make are enough: each target installs what else it needs, into .tools/
# where it can.

GOLANGCI_LINT_VERSION := 2.12.2
FUZZTIME ?= 10s
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# Go's test cache cannot see a server's program change, hence -count=1.
TESTFLAGS := -vet=off -count=1
# Packages start in this order, so the slowest come first.
PACKAGES := ./test/... ./series ./internal/front/cli ./plan ./...
# Many tests wait for a failover or a lease, so more run at once than there are cores.
CORES := $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin

.PHONY: build run quick test lint tools fuzz bench faults dist check-dist redis mariadb postgres nginx haproxy firewalls bouncer fail2ban prometheus alertmanager victoria-metrics chromium compiler linter
.NOTPARALLEL:

build:
	CGO_ENABLED=0 go build -o bin/redoubt ./cmd/redoubt

# Example: make run ARGS='--listen 127.0.0.1:8000'
run: redis build
	bin/redoubt serve --demo $(ARGS)

# With -short, the fault runs and the tests that need more than plain Redis servers are
# skipped, and the longest loops of the others are sampled.
# Example: make quick ARGS='-run Mirror'
quick: redis
	go test -short $(TESTFLAGS) -p $$((2 * $(CORES))) -parallel 8 $(PACKAGES) $(ARGS)

# REDOUBT_TEST_SERVER=/path/to/valkey-server picks the server under test. The
# linter, vet and the tests get the same flags, so that everything is compiled
# once. SQLite is C translated to Go, with a heap of its own that the race detector
# does not watch. Checks would only slow it down, so its driver alone has them.
# By default the race detector maps its memory anew for each buffer over 32 KiB, and every page then faults.
test: export GORACE := atexit_sleep_ms=0 clear_shadow_mmap_threshold=4194304
quick test lint: export GOGC := 400
test: export CGO_ENABLED := 1
test: export GOFLAGS := $(shell go env GOFLAGS) -race -gcflags=all=-dwarf=false \
	'-gcflags=modernc.org/...=-dwarf=false -d=checkptr=0 -race=false' '-gcflags=modernc.org/sqlite=-dwarf=false -d=checkptr=0'
test: tools
	go vet ./...
	go -C test/promql vet ./...
	@# The linter works while the tests wait.
	nice $(MAKE) -s lint & \
	go -C test/promql test $(TESTFLAGS) ./... && \
	go run ./internal/testkit/sqltest/withsql go test $(TESTFLAGS) -p $$(($(CORES) + 1)) -parallel 4 -timeout 30m $(PACKAGES); \
	status=$$?; wait $$! && exit $$status

lint: linter
	.tools/bin/golangci-lint run ./...
	cd test/promql && ../../.tools/bin/golangci-lint run ./...

# The code compiles while the servers download.
tools: compiler
	@go build ./... & $(MAKE) -s linter redis mariadb postgres nginx haproxy firewalls bouncer fail2ban prometheus alertmanager chromium; status=$$?; wait $$! && exit $$status

fuzz: redis
	@scripts/fuzz $(FUZZTIME)

bench: redis mariadb postgres prometheus victoria-metrics
	go run ./bench $(ARGS)

# Example: make faults ARGS='-run PrimaryIsKilled -seed 7'
faults: redis mariadb postgres
	go test -count=1 -timeout 2h -parallel 2 -v ./test/faults -full $(ARGS)

dist:
	scripts/dist $(TARGETS)

check-dist: redis dist
	scripts/check-dist

redis mariadb postgres nginx haproxy firewalls bouncer fail2ban prometheus alertmanager victoria-metrics chromium compiler:
	@scripts/ensure-$@

linter:
	@scripts/ensure-linter $(GOLANGCI_LINT_VERSION)
