# Every distinct build setting compiles all dependencies again, which takes minutes.
# So everything is built without cgo and with no compiler flags, except the race target.
export CGO_ENABLED := 0

# gRPC's trace pages run a template, for which the linker keeps every method of every SDK.
# Without them berth is less than half the size. A -tags on a command line replaces this one.
SMALL := grpcnotrace
export GOFLAGS := $(GOFLAGS) -tags=$(SMALL)

# Each test package may run an API server, and too many at once starve each other.
TEST_PACKAGES_AT_ONCE ?= 2
TESTFLAGS ?=
SOAK_FAULTS ?= 1000
FUZZTIME ?= 30s
CLOUD ?= aws
BENCHFLAGS ?=

CLOUDS := aws azure gce vsphere
TAGS := moto,kubelet,scheduler,ship
SERVERS := etcd kube-apiserver
BERTH := $(CURDIR)/bin/berth

# $(call with,PROGRAMS) starts a command line. It installs what is missing of the
# programs, and puts them on the PATH.
with = PATH="$$(CGO_ENABLED=0 go run ./hack/tools $(1))" && export PATH &&

# Results are never cached, because they depend on programs that Go does not track.
# Vetting is left to the lint target.
GOTEST = go test -count=1 -vet=off -timeout=60m -p=$(TEST_PACKAGES_AT_ONCE) $(TESTFLAGS)

.DEFAULT_GOAL := help
.PHONY: help build demo bench test test-moto test-kubelet test-scheduler test-ship build-race test-race soak fuzz lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/berth and bin/berth-sim
	@echo "Building. The first build compiles four cloud SDKs and takes minutes."
	go build -ldflags='-s -w' -o bin/ ./cmd/berth ./cmd/berth-sim

demo: ## Show berth at work on a simulated cloud (CLOUD=aws|azure|gce|vsphere)
	$(if $(filter $(CLOUD),$(CLOUDS)),,$(error CLOUD must be one of $(CLOUDS)))
	@echo "Building berth for $(CLOUD) alone. The first build takes minutes."
	@go build -tags=$(SMALL),cloud_$(CLOUD) -ldflags='-s -w' -o bin/$(CLOUD)/ ./cmd/berth ./cmd/berth-sim
	@bin/$(CLOUD)/berth-sim demo --cloud=$(CLOUD)

bench: build ## Measure berth against the API server's own speed (BENCHFLAGS=...)
	bin/berth-sim bench $(BENCHFLAGS)

test test-moto test-kubelet test-scheduler test-ship soak: export BERTH_BINARY := $(BERTH)

# Packages start in the order given. The soak is the longest, and would otherwise run last and alone.
test: build ## Run the tests that need only etcd and kube-apiserver
	$(call with,$(SERVERS)) $(GOTEST) ./test/soak ./...

test-moto: build ## Test against moto, an independent EC2 and ELB
	$(call with,$(SERVERS) moto_server) $(GOTEST) -tags=$(SMALL),moto -run=Moto $$(git grep --untracked -l '^//go:build moto' -- '*.go' | sed 's|^|./|; s|/[^/]*$$||' | sort -u)

test-kubelet: build ## Test with a real kubelet (Linux; needs containerd, runc and ip)
	$(call with,$(SERVERS) kubelet kube-controller-manager kube-scheduler helm) $(GOTEST) -tags=$(SMALL),kubelet ./test/kubelet

test-scheduler: build ## Test the network gate with the real scheduler
	$(call with,$(SERVERS) kube-controller-manager kube-scheduler) $(GOTEST) -tags=$(SMALL),scheduler -run=Scheduler ./test/e2e

test-ship: build ## Test the chart, its alerts, the image and the installed binary (needs promtool)
	$(call with,$(SERVERS) kube-controller-manager kube-scheduler kubectl promtool helm) $(GOTEST) -tags=$(SMALL),ship ./test/ship

# The detector makes a test several times slower, so it gets the packages that start goroutines,
# and by default only those other tests that drive every controller and adapter at once.
# The first run on one processor: on two, the detector itself has crashed in a synctest bubble.
# In the others only berth has the detector. A simulator that has it too cannot answer in time.
RACED_UNITS := ./internal/cloud/... ./internal/controller/... ./internal/manager ./internal/snapshot
RACED ?= ./test/services ./test/soak

build-race test-race: export CGO_ENABLED := 1
build-race test-race: export BERTH_BINARY := $(CURDIR)/bin/race/berth

build-race:
	go build -race -o "$$BERTH_BINARY" ./cmd/berth

test-race: build-race ## Run the concurrent code, and berth in the RACED tests, with the race detector (needs a C compiler)
	$(call with,$(SERVERS)) $(GOTEST) -race -cpu=1 $(RACED_UNITS)
	$(call with,$(SERVERS)) CGO_ENABLED=0 $(GOTEST) $(RACED)

soak: build ## Run berth through SOAK_FAULTS faults
	$(call with,$(SERVERS)) BERTH_SOAK_FAULTS=$(SOAK_FAULTS) $(GOTEST) -timeout=0 -v ./test/soak

fuzz: ## Run each fuzz target for FUZZTIME
	sh hack/fuzz.sh $(FUZZTIME)

# Cached findings name their files in full, so a cache that checkouts share gives false ones.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run go vet and golangci-lint on all code, under every build tag
	go vet -tags=$(SMALL),$(TAGS) ./...
	$(call with,golangci-lint) golangci-lint run ./...

-include hack/ship.mk
