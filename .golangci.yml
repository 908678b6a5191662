version: "2"

run:
  allow-serial-runners: true
  build-tags: [node]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    depguard:
      rules:
        slim:
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: &heavy "links every API group, which costs minutes of build and tens of MB"}
            - {pkg: k8s.io/client-go/discovery, desc: *heavy}
            - {pkg: k8s.io/client-go/informers, desc: *heavy}
            - {pkg: k8s.io/client-go/tools/leaderelection, desc: *heavy}
            - {pkg: k8s.io/client-go/tools/record, desc: *heavy}
            - {pkg: sigs.k8s.io/controller-runtime, desc: *heavy}
        below-cmd:
          files:
            - "${base-path}/daemon/**"
            - "${base-path}/pass/**"
            - "${base-path}/scan/**"
            - "${base-path}/rbac/**"
            - "${base-path}/setup/**"
            - "${base-path}/web/**"
            - "${base-path}/collector/**"
            - "${base-path}/reconcile/**"
            - "${base-path}/internal/**"
            - "${base-path}/api/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/cmd, desc: &layers "imports point only down the table in docs/architecture.md"}
        below-daemon:
          files:
            - "${base-path}/setup/**"
            - "${base-path}/web/**"
            - "${base-path}/collector/**"
            - "${base-path}/reconcile/**"
            - "${base-path}/internal/**"
            - "${base-path}/api/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/daemon, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/pass, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/scan, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/rbac, desc: *layers}
        below-setup:
          files:
            - "${base-path}/collector/**"
            - "${base-path}/reconcile/**"
            - "${base-path}/internal/**"
            - "${base-path}/api/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/setup, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/web, desc: *layers}
        below-collector:
          files:
            - "${base-path}/reconcile/**"
            - "${base-path}/internal/**"
            - "${base-path}/api/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/collector, desc: *layers}
        below-reconcile:
          files:
            - "${base-path}/internal/**"
            - "${base-path}/api/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/reconcile, desc: *layers}
        below-restore:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/restore, desc: *layers}
        below-undo:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!${base-path}/internal/undo/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/undo, desc: *layers}
        below-archive:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!${base-path}/internal/undo/**"
            - "!${base-path}/internal/archive/**"
            - "!${base-path}/internal/alertmanager/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/archive, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/internal/alertmanager, desc: *layers}
        below-config:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!${base-path}/internal/undo/**"
            - "!${base-path}/internal/archive/**"
            - "!${base-path}/internal/alertmanager/**"
            - "!${base-path}/internal/config/**"
            - "!${base-path}/internal/health/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/config, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/internal/health, desc: *layers}
        below-state:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!${base-path}/internal/undo/**"
            - "!${base-path}/internal/archive/**"
            - "!${base-path}/internal/alertmanager/**"
            - "!${base-path}/internal/config/**"
            - "!${base-path}/internal/health/**"
            - "!${base-path}/internal/state/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/state, desc: *layers}
        below-cluster:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!${base-path}/internal/undo/**"
            - "!${base-path}/internal/archive/**"
            - "!${base-path}/internal/alertmanager/**"
            - "!${base-path}/internal/config/**"
            - "!${base-path}/internal/health/**"
            - "!${base-path}/internal/state/**"
            - "!${base-path}/internal/cluster/**"
            - "!${base-path}/internal/plan/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/cluster, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/internal/plan, desc: *layers}
        below-deletion:
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/restore/**"
            - "!${base-path}/internal/undo/**"
            - "!${base-path}/internal/archive/**"
            - "!${base-path}/internal/alertmanager/**"
            - "!${base-path}/internal/config/**"
            - "!${base-path}/internal/health/**"
            - "!${base-path}/internal/state/**"
            - "!${base-path}/internal/cluster/**"
            - "!${base-path}/internal/plan/**"
            - "!${base-path}/internal/deletion/**"
            - "!${base-path}/internal/informer/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal/deletion, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/internal/informer, desc: *layers}
        ttl-features:
          files:
            - "${base-path}/reconcile/ttl/internal/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl$, desc: *layers}
        ttl-pure:
          files:
            - "${base-path}/reconcile/ttl/internal/schedule/**"
            - "${base-path}/reconcile/ttl/internal/policy/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/tenant, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/notify, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/preview, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/checks, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/related, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/stamp, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/discover, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/internal/cluster, desc: *layers}
            - {pkg: github.com/tidemark/tidemark/internal/state, desc: *layers}
        ttl-policy:
          files:
            - "${base-path}/reconcile/ttl/internal/policy/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/reconcile/ttl/internal/schedule, desc: *layers}
        brake:
          files:
            - "${base-path}/internal/brake/**"
            - "!$test"
          deny:
            - {pkg: github.com/tidemark/tidemark/internal, desc: *layers}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      no-mixed-args: true
      # The log library renames these.
      forbidden-keys: [level, msg, source, time]

  exclusions:
    presets:
      # Unchecked Close, Flush and printing.
      - std-error-handling
    rules:
      # Only the API that we offer must document every exported name.
      - path-except: ^(api|reconcile/external)/
        linters: [revive]
        text: "^exported: exported .* should have comment"
      - path: _test\.go$
        linters: [gocognit]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tidemark/tidemark]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
