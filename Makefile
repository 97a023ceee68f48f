GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
APIDIFF := bin/apidiff-0.0.0-20261121134650-e1094eeca1b5/apidiff
OASDIFF := bin/oasdiff-1.39.0/oasdiff
NFPM := bin/nfpm-2.48.0/nfpm
NATS_SERVER := bin/nats-server-2.15.3/nats-server
JS_TOOLS := .ci/node_modules
PY_TOOLS := bin/python
PY_PACKAGES := httpx==0.28.1 ruff==0.16.9 mypy==2.3.0 hatchling==1.32.4
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# A tag such as v1.2.0, else the time of the commit, which also rises.
VERSION ?= $(shell git describe --tags --exact-match 2>/dev/null | sed 's/^v//' | grep . || TZ=UTC git log -1 --format=0.0.%cd --date=format-local:%Y%m%d%H%M%S)
# Whom the Debian package names: the author of the commit, unless the packager says otherwise.
MAINTAINER ?= $(shell git log -1 --format='%an <%ae>')

# The race detector needs cgo, which Go turns off where there is no C compiler.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

# System tests run a meshd built without cgo, like the released archives. What else can do
# without cgo does too, so that each dependency is compiled twice: this way, and for -race.
test-short test-agents lint compat tools: export CGO_ENABLED := 0

# The linter's cache is keyed by a file's content but holds its path, so one that is shared
# reports another checkout's findings, and misses their nolint comments once that checkout is gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: build demo test test-short test-agents test-guide compat tools sdk-tools fuzz soak chaos chaos-landing simulate model bench bench-placement bench-etcd bench-nats bench-growth bench-released bench-scale bench-limits bench-hooks bench-tokens bench-files bench-sdks lint docs install dist dist-check clean

# -buildvcs=auto is Go's default, which some machines turn off; it lets `meshd version` name the commit.
build:
	go build -buildvcs=auto -o bin/meshd ./cmd/meshd

demo: build
	bin/meshd demo

# The race detector slows a test several times over, so it watches only the packages that start
# goroutines or whole nodes; the chaos schedule in testnet/powerloss stands for the others. `make test RACED=.` has it watch all.
RACED ?= ^meshd/(client|consensus|gossip|peer|testnet$$|testnet/(faultnet|powerloss)|internal/(agent/mcp|base/(expr|pool|suspend)|cli/cmdline|mesh|node/(pipeline|transport)|process|scheduler|server|solve|telemetry))

# Vetting is left to lint, and so are bench's programs that have no tests. The reverse order starts
# the long system tests first, so that the short ones fill the end.
test:
	@$(MAKE) -s sdk-tools || echo "cannot install the SDKs' tools; their tests will be skipped" >&2
	@failed=; \
	plain=$$(go list ./... | grep -Ev '$(RACED)' | sort -r) && { CGO_ENABLED=0 go test -vet=off $$plain || failed=1; }; \
	go test $(RACE) -vet=off $$(go list ./... | grep -E '$(RACED)' | sort -r) || failed=1; \
	CGO_ENABLED=0 go -C bench test -vet=off $$(go -C bench list -find -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...) || failed=1; \
	[ -z "$$failed" ]

# For each commit: the unit tests, of which the slow ones shrink or skip under -short, and
# the few system tests in SMOKE. Most wait more than they compute, so four packages run at once.
SMOKE := Import|Binary|Folder|Only|TestDemo$$|TestTheBoardFromTheCommandLine|TestLockPassesStdin|TestAStoppedLeader
test-short:
	go test -short -vet=off -p 4 $$(go list ./... | grep -v /systemtest)
	go test -short -vet=off ./systemtest -run '$(SMOKE)'

# Takes ONLY and RECORD=1; see docs/internals/agent-tests.md. The namespace has no way out, so meshd's modules are fetched first.
AGENT_CLIENTS := systemtest/agents/testdata/clients
test-agents: $(AGENT_CLIENTS)/node_modules/.installed
	go mod download
	go test -vet=off -count=1 -timeout=30m -v -exec 'unshare --map-root-user --net' ./systemtest/agents -run '$(ONLY)' \
		-clients='$(abspath $(AGENT_CLIENTS))/node_modules/.bin' $(if $(RECORD),-record)

# Two of the clients need their install scripts, which put their programs in place.
$(AGENT_CLIENTS)/node_modules/.installed: $(AGENT_CLIENTS)/package.json
	cd $(AGENT_CLIENTS) && npm install --no-package-lock --ignore-scripts --no-audit --no-fund && npm rebuild @anthropic-ai/claude-code opencode-ai
	touch $@

# Fails if this tree breaks the exported Go, routes, flags or exit codes of the last release.
compat: $(APIDIFF) $(OASDIFF)
	MESHD_TEST_REQUIRE_RELEASED=1 go test -vet=off -count=1 ./systemtest/compat -apidiff='$(abspath $(APIDIFF))' -oasdiff='$(abspath $(OASDIFF))'

# Takes STEPS and SEED; see docs/internals/simulator.md.
STEPS ?= 10000000
simulate:
	go test -vet=off -count=1 -timeout=0 -v ./internal/state -run 'TestSimulation$$' -sim.steps='$(STEPS)' $(if $(SEED),-sim.seed='$(SEED)')

# Builds the operation of docs/internals/contributing.md, and runs it beside a released node.
test-guide:
	CGO_ENABLED=0 go test -vet=off -count=1 ./systemtest/upgrade -run Guide -guide

# Kills `meshd land` and a worker before each of their calls of git.
chaos-landing:
	go test -vet=off -count=1 ./systemtest/landing -thorough

# Needs Spin and a C compiler; see docs/internals/lease-model.md.
model:
	testnet/model/check.sh

# Takes SEEDS, FOR, WORKLOADS, FAULTS and PARALLEL; see docs/internals/chaos.md.
# A run that chooses its schedules leaves out the simulator, the landings and the guide.
chaos: $(if $(SEEDS)$(WORKLOADS)$(FAULTS)$(UPGRADE_FROM),,simulate chaos-landing test-guide)
	go run ./testnet/chaos/runner -seeds='$(SEEDS)' -workloads='$(WORKLOADS)' -faults='$(FAULTS)' \
		$(if $(FOR),-for='$(FOR)') $(if $(PARALLEL),-parallel='$(PARALLEL)') $(if $(UPGRADE_FROM),-upgrade-from='$(UPGRADE_FROM)')

# Takes DATA, SETS, FILES, SEEDS, TIMEOUT, ALGO and TOULBAR2=no. The benchmarks run
# from this folder, so that they build meshd with its own go.mod.
bench: bench-etcd bench-nats bench-growth bench-placement
	@go -C bench build -o ../bin/bench-solver ./solver
	@bin/bench-solver -sets='$(SETS)' -files='$(FILES)' $(if $(DATA),-data='$(DATA)') $(if $(SEEDS),-seeds='$(SEEDS)') \
		$(if $(TIMEOUT),-timeout='$(TIMEOUT)') $(if $(ALGO),-algo='$(ALGO)') $(if $(filter no 0 false,$(TOULBAR2)),-toulbar2=false)

bench-hooks:
	CGO_ENABLED=0 go test -vet=off ./systemtest/tasks -run '^$$' -bench Hooks -benchtime 60x

bench-tokens:
	CGO_ENABLED=0 go test -vet=off ./systemtest/tasks -run '^$$' -bench Token -benchtime 60x

# Needs Linux, and 8 GiB of disk.
bench-files:
	CGO_ENABLED=0 go test -vet=off ./systemtest/tasks -run '^$$' -bench File -benchtime 3x

bench-sdks: sdk-tools
	CGO_ENABLED=0 go test -vet=off ./systemtest/sdks -run '^$$' -bench Worker -benchtime 3x

# Takes CASES and SEED; see docs/internals/scheduling.md.
bench-placement:
	@go -C bench build -o ../bin/bench-placement ./placement
	@bin/bench-placement $(if $(CASES),-cases='$(CASES)') $(if $(SEED),-seed='$(SEED)')

# Takes ROUNDS, ONLY and CHART; see docs/reference/performance.md.
bench-etcd:
	@CGO_ENABLED=0 go -C bench build -o ../bin/ ./versus ./etcdnode
	@CGO_ENABLED=0 bin/versus -etcd=bin/etcdnode -only='$(ONLY)' -chart='$(CHART)' $(if $(ROUNDS),-rounds='$(ROUNDS)')

# Takes ROUNDS; see docs/reference/performance.md.
bench-nats: $(NATS_SERVER)
	@CGO_ENABLED=0 go -C bench build -o ../bin/ ./queues
	@CGO_ENABLED=0 bin/queues -nats=$(NATS_SERVER) $(if $(ROUNDS),-rounds='$(ROUNDS)')

# Takes ROUNDS and ONLY. The default leaves out steady, which is long; see docs/reference/performance.md.
bench-growth:
	@CGO_ENABLED=0 go -C bench build -o ../bin/ ./growth
	@CGO_ENABLED=0 bin/growth -only='$(ONLY)' $(if $(ROUNDS),-rounds='$(ROUNDS)')

# Runs today's bench-growth in the released tree, so that the Go client and the nodes in one process are the release's too.
# That is kept outside this one, where the tests that read every source file would find it.
RELEASED := dcb629a
bench-released:
	@tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT && git archive $(RELEASED) | tar -xC "$$tree" && \
		cp $(filter-out %/crowd.go %/stalls.go,$(wildcard bench/growth/*.go)) "$$tree/bench/growth" && $(MAKE) -sC "$$tree" bench-growth

# Takes NODES, SIZES, ROUNDS, REPEATS and ALGO.
bench-scale:
	@go -C bench build -o ../bin/bench-scale ./scale
	@bin/bench-scale $(if $(NODES),-nodes='$(NODES)') $(if $(SIZES),-sizes='$(SIZES)') $(if $(ROUNDS),-rounds='$(ROUNDS)') \
		$(if $(REPEATS),-repeats='$(REPEATS)') $(if $(ALGO),-algo='$(ALGO)')

# Fills meshes to their limits and runs the commands on them. Takes ONLY: Tasks, Leases or State.
bench-limits:
	go test ./systemtest -count=1 -v -timeout 1h -run 'TestAtTheLimitOf$(ONLY)' -limits

# Go fuzzes one target at a time.
FUZZTIME ?= 8s
fuzz:
	@set -e; for file in $$(find . -name fuzz_test.go); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			echo "$$target in $$(dirname $$file)"; \
			go test $$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x; \
		done; \
	done

# Checks, in over four minutes, that memory, goroutines and disk are level.
soak:
	go test ./systemtest -count=1 -v -run TestLongRunIsLevel -soak

# With more room for garbage, the linter takes far less time.
lint: export GOGC := 400
lint: export GOMEMLIMIT := 4GiB

# The linter includes go vet's checks. For macOS, every package is type-checked, and those with files of their own are vetted.
# bench/etcdnode is left out: it is a few lines round all of etcd, which would take minutes.
lint: $(GOLANGCI_LINT) sdk-tools
	$(JS_TOOLS)/.bin/eslint --config .ci/eslint.config.mjs $$(git ls-files '*.js' '*.mjs' '*.ts')
	cd sdk/typescript && export PATH="$(abspath $(JS_TOOLS))/.bin:$$PATH" && npm run --silent generate && tsc --noEmit --typeRoots '$(abspath $(JS_TOOLS))/@types'
	$(JS_TOOLS)/.bin/tsc -p .ci/tsconfig.json
	$(PY_TOOLS)/bin/ruff check
	$(PY_TOOLS)/bin/ruff format --check --exclude '*.md' sdk
	$(PY_TOOLS)/bin/mypy --strict $$(git ls-files '*.py' | grep -v testdata/)
	$(PY_TOOLS)/bin/python sdk/python/generate.py | cmp - sdk/python/meshd/api.py
	$(GOLANGCI_LINT) run
	go run ./systemtest/internal/typecheck darwin ./...
	GOOS=darwin go vet $$(go list -f '{{if .IgnoredGoFiles}}{{.ImportPath}}{{end}}' ./...)
	cd bench && $(abspath $(GOLANGCI_LINT)) run $$(ls -d */ | grep -v etcdnode | sed 's|.*|./&...|')

# Regenerates the command reference, and the OpenAPI document and types that the SDKs use.
docs:
	go test ./internal/cli -run TestCommandReference -update
	go test ./internal/server -run TestTheSDKsAreGenerated -update
	python3 sdk/python/generate.py >sdk/python/meshd/api.py

install:
	go install -buildvcs=auto ./cmd/meshd

dist: export MAINTAINER := $(MAINTAINER)
dist: $(NFPM) sdk-tools
	VERSION='$(VERSION)' PLATFORMS='$(PLATFORMS)' NFPM='$(abspath $(NFPM))' packaging/dist.sh

dist-check: $(NFPM)
	packaging/check.sh
	NFPM='$(abspath $(NFPM))' packaging/check-deb.sh

clean:
	rm -rf bin dist

tools: $(GOLANGCI_LINT) $(APIDIFF) $(OASDIFF)

sdk-tools: $(JS_TOOLS)/.installed $(PY_TOOLS)/.installed

$(PY_TOOLS)/.installed:
	if command -v micromamba >/dev/null; then \
		micromamba create -qy -p '$(abspath $(PY_TOOLS))' -c conda-forge --override-channels python=3.11 pip $(PY_PACKAGES); \
	else \
		python3 -m venv $(PY_TOOLS) && $(PY_TOOLS)/bin/pip install --quiet $(PY_PACKAGES); \
	fi
	touch $@

$(JS_TOOLS)/.installed: .ci/package.json
	cd .ci && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

$(APIDIFF):
	GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/exp/cmd/apidiff@v$(patsubst bin/apidiff-%,%,$(@D))

$(OASDIFF):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/oasdiff/oasdiff@v$(patsubst bin/oasdiff-%,%,$(@D))

$(NFPM):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(patsubst bin/nfpm-%,%,$(@D))

$(NATS_SERVER):
	CGO_ENABLED=0 GOBIN="$(CURDIR)/$(@D)" go install github.com/nats-io/nats-server/v2@v$(patsubst bin/nats-server-%,%,$(@D))

# An installed copy of the right version saves building one, and so does conda-forge's.
$(GOLANGCI_LINT):
	@mkdir -p $(@D)
	@installed=$$(PATH="$$PATH:$$(go env GOPATH)/bin" command -v golangci-lint); \
	if [ -n "$$installed" ] && [ "$$("$$installed" version --short)" = $(GOLANGCI_LINT_VERSION) ]; then \
		ln -sf "$$installed" $@; \
	elif command -v micromamba >/dev/null && micromamba create -qy -p "$(CURDIR)/$(@D)/conda" -c conda-forge --override-channels golangci-lint=$(GOLANGCI_LINT_VERSION); then \
		ln -sf conda/bin/golangci-lint $@; \
	else \
		echo "installing golangci-lint $(GOLANGCI_LINT_VERSION) into $(@D)"; \
		GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi
