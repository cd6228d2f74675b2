# Every target uses Go's default build flags: any other set compiles Kubernetes again.

GOLANGCI_LINT_VERSION  := v2.15.0
CONTROLLER_GEN_VERSION := v0.23.0

GOLANGCI_LINT  := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
CONTROLLER_GEN := bin/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GENERATED      := api/v1alpha1/zz_generated.deepcopy.go internal/manifests/crds charts docs/cli.md docs/api.md

# The race detector needs a build of its own. These packages link the scheduler, but no control plane.
RACE_PACKAGES := ./internal/placement ./internal/request ./internal/scheduler ./internal/whatif
# Without optimising the dependencies it takes little more than half the time. They are instrumented all the same.
RACE_FLAGS    := -race -vet=off -gcflags='all=-N -l -dwarf=false' -gcflags=std=-dwarf=false -gcflags=./...=

# The real-node suite finds its programs on the PATH.
REALNODE      := bin/realnode
REALNODE_TEST := PATH="$(CURDIR)/$(REALNODE):$(CURDIR)/$(REALNODE)/conda/bin:$$PATH" go test -tags realnode -count=1 -timeout=15m

# Helm, and the oldest Kubernetes that Stowage supports.
REALTOOLS := bin/realtools

# See docs/releasing.md. Without a VERSION, git tells it.
DIST      ?= dist
PLATFORMS ?= linux/amd64 darwin/arm64 darwin/amd64

.PHONY: dist push test-release
.PHONY: build test race realmagnum realtools lint generate check-generated
.PHONY: realnode realnode-quick realnode-adoption realnode-benchmark realnode-programs

build: ## Build the binaries into bin/
	go build -o bin/ ./cmd/...

dist: ## Build a release's archives, images and chart into dist/
	go run ./hack/dist build --dir='$(DIST)' --version='$(VERSION)' --platforms='$(PLATFORMS)'

push: ## Push that release's images and chart to REGISTRY
	go run ./hack/dist push --dir='$(DIST)' --registry='$(REGISTRY)'

test-release: ## Build, push, unpack and `go install` a release, and run the results
	go test -tags release -count=1 -timeout=30m ./test/release

test: ## Run every test
	go test -timeout 20m ./...

race: ## Run the engine's and the scheduler's tests under the race detector
	go test $(RACE_FLAGS) $(RACE_PACKAGES)

realmagnum: ## Run the contract suite on Debian's Keystone and Magnum; see docs/magnum.md
	go test -tags realmagnum -count=1 -timeout=10m ./test/contract -run TestReal

realtools: $(REALTOOLS)/bin/helm ## Test the chart with real Helm, its alerts with promtool, and an installation on real Kubernetes 1.34
	go test -tags realtools -count=1 ./test/monitoring
	PATH="$(CURDIR)/$(REALTOOLS)/bin:$$PATH" go test -tags realtools -count=1 -timeout=10m ./test/e2e -run '^TestReal(Helm|Oldest)'

realnode: realnode-programs ## Test on a real kubelet and containerd, as root; see docs/real-node.md
	$(MAKE) --jobs=2 --output-sync --assume-old=realnode-programs realnode-quick realnode-adoption

realnode-quick: realnode-programs
	$(REALNODE_TEST) ./test/realnode/... -skip TestAdoption

# This one mostly waits, so it gets a node of its own.
realnode-adoption: realnode-programs
	$(REALNODE_TEST) ./test/realnode -run TestAdoption

realnode-benchmark: realnode-programs ## Measure wake-up latency, and the agent's time and memory, on that node
	$(REALNODE_TEST) ./test/realnode -run '^$$' -bench . -benchtime=1x

realnode-programs: $(REALNODE)/conda/bin/kubelet $(REALNODE)/containerd
	go build -tags realnode -ldflags='-s -w' -o $(REALNODE)/ ./cmd/stowage ./cmd/stowage-agent ./cmd/stowage-launch ./test/realnode/probe
	go run ./hack/dist build --dir=$(REALNODE)/images --version=v0.0.0-realnode --images-only

lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	go vet -tags realnode,realmagnum,realtools,release ./...
	$(GOLANGCI_LINT) run ./...

generate: $(CONTROLLER_GEN) ## Regenerate deep copies, custom resource definitions, the chart and the references
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=internal/manifests/crds
	go run ./hack/chart
	go run ./hack/reference

check-generated: ## Fail if generated files or go.mod are out of date
	@before=$$(mktemp -d) && trap 'rm -r "$$before"' EXIT && cp -R $(GENERATED) "$$before" && $(MAKE) generate && \
	for path in $(GENERATED); do diff -ru "$$before/$${path##*/}" "$$path" || { echo "Run 'make generate' and commit the result."; exit 1; }; done
	go mod tidy -diff

$(REALNODE)/conda/bin/kubelet:
	@command -v micromamba >/dev/null || { echo "The kubelet and runc come from conda-forge; install micromamba first."; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(REALNODE)/conda" --override-channels --channel conda-forge kubernetes-node=1.34 runc=1.4

$(REALTOOLS)/bin/helm:
	@command -v micromamba >/dev/null || { echo "Helm and Kubernetes come from conda-forge; install micromamba first."; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(REALTOOLS)" --override-channels --channel conda-forge kubernetes-server=1.34 kubernetes-helm=4

$(REALNODE)/containerd: test/realnode/containerd/go.mod
	GOBIN="$(CURDIR)/$(REALNODE)" go -C $(<D) install -tags no_btrfs,no_devmapper,no_zfs,no_tracing -ldflags='-s -w' tool
	touch $@

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(CONTROLLER_GEN):
	GOBIN=$(abspath $(@D)) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
