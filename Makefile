# Every target uses Go's default build flags: any other set compiles Kubernetes again.

GOLANGCI_LINT_VERSION  := v2.15.0
CONTROLLER_GEN_VERSION := v0.23.0

GOLANGCI_LINT  := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
CONTROLLER_GEN := bin/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GENERATED      := api/v1alpha1/zz_generated.deepcopy.go internal/manifests/crds

# The race detector needs a build of its own. These packages link the scheduler, but no control plane.
RACE_PACKAGES := ./internal/placement ./internal/request ./internal/scheduler ./internal/whatif

.PHONY: build test race lint generate check-generated

build: ## Build the binaries into bin/
	go build -o bin/ ./cmd/...

test: ## Run every test
	go test ./...

race: ## Run the engine's and the scheduler's tests under the race detector
	go test -race -vet=off $(RACE_PACKAGES)

lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	go vet ./...
	$(GOLANGCI_LINT) run ./...

generate: $(CONTROLLER_GEN) ## Regenerate deep copies and custom resource definitions
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=internal/manifests/crds

check-generated: ## Fail if generated files or go.mod are out of date
	@before=$$(mktemp -d) && trap 'rm -r "$$before"' EXIT && cp -R $(GENERATED) "$$before" && $(MAKE) generate && \
	for path in $(GENERATED); do diff -ru "$$before/$${path##*/}" "$$path" || { echo "Run 'make generate' and commit the result."; exit 1; }; done
	go mod tidy -diff

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(CONTROLLER_GEN):
	GOBIN=$(abspath $(@D)) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
