# `make help` lists the targets. docs/development.md explains them.

VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
REVISION := $(shell git rev-parse HEAD 2>/dev/null)
BRANCH   := $(shell git rev-parse --abbrev-ref HEAD 2>/dev/null)
# The commit's date, not the build's, so that a build can be reproduced.
DATE     := $(shell git log -1 --format=%cI 2>/dev/null)

STAMP    := -X github.com/prometheus/common/version
LDFLAGS  := -s -w $(STAMP).Version=$(VERSION) $(STAMP).Revision=$(REVISION) $(STAMP).Branch=$(BRANCH) $(STAMP).BuildDate=$(DATE)
GO_BUILD  = CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'

# Every module with code of its own. Those under test/tools/ only pin versions.
MODULES := $(patsubst %/go.mod,%,$(shell find . \( -name '.?*' -o -name tools \) -prune -o -name go.mod -print))
in_each_module = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

FUZZTIME ?= 30s

.PHONY: build test test-unit test-node lint generate demo bench soak fuzz clean help

build: ## Build the static binary bin/tidemark
	$(GO_BUILD) -o bin/tidemark .

# The race detector watches the daemon that the end-to-end tests drive, and every package that runs goroutines.
# PURE have none, and their seeded loops take ten times as long under it.
PURE := /(brake|expr|hourlabel|hooks|ledger|policy|schedule|times)$$
# Most end-to-end tests wait on timers, so more of them run at once than there are cores. The longest start first.
FIRST := ./test/robustness ./test/e2e/deploy ./test/e2e/quota

test: ## Run unit, property and end-to-end tests, with the race detector
	go build -race -ldflags=-w -o .cache/race/tidemark .
	go test -vet=off -race ./reconcile/ttl $$(go list ./... | grep -vE '/test/|$(PURE)')
	TIDEMARK_BINARY='$(CURDIR)/.cache/race/tidemark' go test -vet=off -p 3 -parallel 6 -timeout 30m $(FIRST) ./test/... $$(go list ./... | grep -E '$(PURE)')
	set -e; for module in $(filter-out .,$(MODULES)); do (cd $$module && go test ./...); done

test-unit: ## Run the tests that need no control plane
	go test -short $$(go list ./... | grep -v '/test/\(e2e\|robustness\|rig\|demo\|bench\)')

test-node: ## Run the image and the chart on a real node; skips where none can run
	go test -tags node -count 1 -v -timeout 20m ./test/node

# The linter caches its findings with their paths, so a cache that two clones share reports the other's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/lint
lint: ## Run golangci-lint and go vet
	linter=$$(go run ./test/rig/fetch golangci-lint) || exit; $(call in_each_module,"$$linter" run --config '$(CURDIR)/.golangci.yml' ./...)
	$(call in_each_module,go vet -tags node ./...)

generate: ## Rewrite the generated files
	$(call in_each_module,go generate ./...)
	$(MAKE) manifests

demo: ## Show Tidemark at work on a throwaway cluster; HOLD=1 keeps it up
	@go build -o .cache/demo ./test/demo
	@exec .cache/demo $(if $(filter-out 0,$(HOLD)),-hold)

bench: build ## Measure against the baselines; ONLY=name,... picks, SCALE=0.1 shrinks, CHART=file.svg draws
	@go build -o .cache/bench ./test/bench
	@TIDEMARK_BINARY=bin/tidemark exec .cache/bench $(if $(ONLY),-only=$(ONLY)) $(if $(SCALE),-scale=$(SCALE)) $(if $(CHART),-chart=$(CHART))

soak: ## Run the robustness test for 15 minutes; SEED=n replays its faults
	go test ./test/robustness -run UnderFaults -count 1 -v -timeout 0 -duration $(or $(DURATION),15m) $(if $(SEED),-seed $(SEED))

fuzz: ## Run each fuzzer for FUZZTIME
	@set -e; for package in $$(go list ./...); do \
		for fuzzer in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$fuzzer"; go test $$package -run '^$$' -fuzz "^$$fuzzer\$$" -fuzztime $(FUZZTIME); \
		done; \
	done

clean: ## Remove what was built in this clone
	rm -rf bin dist .cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

-include deploy/*.mk
