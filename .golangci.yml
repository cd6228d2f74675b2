version: "2"

run:
  timeout: 20m
  build-tags: [realnode, realmagnum, realtools, release]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cli -> simulate, sandbox -> whatif, controller -> scheduler, admission -> request -> placement.
    depguard:
      rules:
        api:
          list-mode: strict
          files: ["**/api/**"]
          allow: [$gostd, k8s.io/api/, k8s.io/apimachinery/, stowage.dev/stowage/internal/bounded]
        placement:
          list-mode: strict
          files: ["**/internal/placement/**", "!$test"]
          allow: [$gostd, k8s.io/utils/cpuset, k8s.io/utils/lru]
          deny:
            - {pkg: os, desc: the engine does no I/O}
            - {pkg: net, desc: the engine does no I/O}
        request:
          list-mode: lax
          files: ["**/internal/request/**"]
          allow: [stowage.dev/stowage/internal/placement]
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: request builds on placement alone}
            - {pkg: k8s.io/kubernetes, desc: request must stay light enough for a node to link}
        scheduler:
          list-mode: lax
          files: ["**/internal/scheduler/**", "!**/internal/scheduler/extender/**"]
          allow:
            - stowage.dev/stowage/internal/bounded
            - stowage.dev/stowage/internal/kube
            - stowage.dev/stowage/internal/leader
            - stowage.dev/stowage/internal/placement
            - stowage.dev/stowage/internal/request
            - stowage.dev/stowage/internal/scheduler
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: "scheduler builds on kube, request and placement alone"}
        controllers:
          list-mode: lax
          files: ["**/internal/admission/**", "**/internal/cpupool/**", "**/internal/handover/**", "**/internal/manifests/**", "**/internal/overrun/**", "**/internal/quota/**"]
          allow:
            - stowage.dev/stowage/internal/bounded
            - stowage.dev/stowage/internal/kube
            - stowage.dev/stowage/internal/manifests
            - stowage.dev/stowage/internal/placement
            - stowage.dev/stowage/internal/request
            - stowage.dev/stowage/internal/serving
            - stowage.dev/stowage/internal/words
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: controllers meet only through the API}
        rollout:
          list-mode: lax
          files: ["**/internal/rollout/**"]
          allow:
            - stowage.dev/stowage/internal/kube
            - stowage.dev/stowage/internal/placement
            - stowage.dev/stowage/internal/request
            - stowage.dev/stowage/internal/rollout
            - stowage.dev/stowage/internal/whatif
            - stowage.dev/stowage/internal/words
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: controllers meet only through the API}
        autoscaler:
          list-mode: lax
          files: ["**/internal/autoscaler/**"]
          allow:
            - stowage.dev/stowage/internal/autoscaler
            - stowage.dev/stowage/internal/cloud
            - stowage.dev/stowage/internal/cpupool
            - stowage.dev/stowage/internal/kube
            - stowage.dev/stowage/internal/leader
            - stowage.dev/stowage/internal/manifests
            - stowage.dev/stowage/internal/placement
            - stowage.dev/stowage/internal/request
            - stowage.dev/stowage/internal/whatif
            - stowage.dev/stowage/internal/words
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: controllers meet only through the API}
        operator:
          list-mode: lax
          files: ["**/internal/operator/**"]
          allow:
            - stowage.dev/stowage/internal/bounded
            - stowage.dev/stowage/internal/kube
            - stowage.dev/stowage/internal/leader
            - stowage.dev/stowage/internal/manifests
            - stowage.dev/stowage/internal/operator
            - stowage.dev/stowage/internal/request
            - stowage.dev/stowage/internal/scheduler
            - stowage.dev/stowage/internal/version
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: controllers meet only through the API}
        cloud:
          list-mode: lax
          files: ["**/internal/cloud/**", "!$test"]
          allow: [stowage.dev/stowage/internal/cloud, stowage.dev/stowage/internal/textfile]
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: a provider knows its cloud and nothing of placement}
        whatif:
          list-mode: lax
          files: ["**/internal/whatif/**", "!$test"]
          allow:
            - stowage.dev/stowage/internal/placement
            - stowage.dev/stowage/internal/request
            - stowage.dev/stowage/internal/scheduler
          deny:
            - {pkg: stowage.dev/stowage/internal, desc: "whatif builds on scheduler, request and placement alone"}
        outside-the-sandbox:
          list-mode: lax
          files: ["**/cmd/stowage-control/**", "**/internal/**", "!**/internal/cli/**", "!**/internal/sandbox/**", "!**/internal/cloud/magnum/*_test.go"]
          deny:
            - {pkg: stowage.dev/stowage/internal/sandbox, desc: nothing that runs in a cluster links the sandbox}
            - {pkg: go.etcd.io/etcd/server, desc: only the sandbox links etcd}
            - {pkg: k8s.io/kubernetes/cmd/kube-apiserver, desc: only the sandbox links the API server}
        on-the-node:
          list-mode: lax
          files: ["**/cmd/stowage-agent/**", "**/cmd/stowage-launch/**", "**/internal/agent/**", "**/internal/launch/**"]
          deny:
            - {pkg: k8s.io/kubernetes, desc: what runs on every node must stay small}
        without-cgo:
          list-mode: lax
          files: ["$all", "!**/internal/agent/cards/nvidia/**", "!**/cmd/stowage-agent/**"]
          deny:
            - {pkg: github.com/NVIDIA, desc: only the agent's NVML code needs cgo}
            - {pkg: stowage.dev/stowage/internal/agent/cards/nvidia, desc: only the agent's binary links NVML}
        below-the-cli:
          list-mode: lax
          files: ["**/cmd/stowage-control/**", "**/internal/**"]
          deny:
            - {pkg: stowage.dev/stowage/internal/cli, desc: the CLI is the top of the import graph}
        audit:
          list-mode: lax
          files: ["**/test/audit/**"]
          deny:
            - {pkg: stowage.dev/stowage, desc: the audit shares no code with what it checks}
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [stowage.dev/stowage]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
