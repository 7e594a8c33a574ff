version: "2"

run:
  timeout: 30m
  build-tags: [examples, pgbouncer, chaos, browser]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, unconvert]
  settings:
    depguard:
      rules:
        # A public package imports only those before it. Lax mode refuses what
        # is denied, unless a longer prefix allows it.
        intent:
          list-mode: lax
          files: ["${base-path}/intent/*.go", "!$test"]
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        classifier:
          list-mode: lax
          files: ["${base-path}/classifier/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        compensate:
          list-mode: lax
          files: ["${base-path}/compensate/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        dedupe:
          list-mode: lax
          files: ["${base-path}/dedupe/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        outbox:
          list-mode: lax
          files: ["${base-path}/outbox/*.go", "!$test"]
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        consumer:
          list-mode: lax
          files: ["${base-path}/consumer/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/outbox$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        tool:
          list-mode: lax
          files: ["${base-path}/tool/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/classifier$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        migrations:
          list-mode: lax
          files: ["${base-path}/migrations/*.go", "!$test"]
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        rules:
          list-mode: lax
          files: ["${base-path}/internal/core/rules/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/classifier$
            - github.com/semelhq/semel/compensate$
            - github.com/semelhq/semel/dedupe$
            - github.com/semelhq/semel/tool$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        ledger:
          list-mode: lax
          files: ["${base-path}/internal/store/ledger/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/dedupe$
            - github.com/semelhq/semel/outbox$
            - github.com/semelhq/semel/internal/core/rules$
          deny:
            - {pkg: github.com/semelhq/semel, desc: the ledger only stores what the rules decide}
        query:
          list-mode: lax
          files: ["${base-path}/internal/store/query/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/classifier$
            - github.com/semelhq/semel/compensate$
            - github.com/semelhq/semel/dedupe$
            - github.com/semelhq/semel/outbox$
            - github.com/semelhq/semel/consumer$
            - github.com/semelhq/semel/tool$
            - github.com/semelhq/semel/migrations$
            - github.com/semelhq/semel/internal/core/rules$
            - github.com/semelhq/semel/internal/store/ledger$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        executor:
          list-mode: lax
          files: ["${base-path}/internal/engine/executor/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/classifier$
            - github.com/semelhq/semel/compensate$
            - github.com/semelhq/semel/dedupe$
            - github.com/semelhq/semel/outbox$
            - github.com/semelhq/semel/consumer$
            - github.com/semelhq/semel/tool$
            - github.com/semelhq/semel/migrations$
            - github.com/semelhq/semel/internal/core/rules$
            - github.com/semelhq/semel/internal/store/ledger$
            - github.com/semelhq/semel/internal/engine/intake$
            - github.com/semelhq/semel/internal/core/tracing$
            - github.com/semelhq/semel/internal/driver/transit$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        service:
          list-mode: lax
          files: ["${base-path}/internal/engine/service/*.go", "!$test"]
          allow:
            - github.com/semelhq/semel/intent$
            - github.com/semelhq/semel/classifier$
            - github.com/semelhq/semel/compensate$
            - github.com/semelhq/semel/dedupe$
            - github.com/semelhq/semel/outbox$
            - github.com/semelhq/semel/consumer$
            - github.com/semelhq/semel/tool$
            - github.com/semelhq/semel/migrations$
            - github.com/semelhq/semel/internal/core/rules$
            - github.com/semelhq/semel/internal/store/ledger$
            - github.com/semelhq/semel/internal/store/query$
            - github.com/semelhq/semel/internal/engine/executor$
            - github.com/semelhq/semel/internal/core/wire$
          deny:
            - {pkg: github.com/semelhq/semel, desc: it comes later in the import order}
        light:
          list-mode: lax
          files:
            - "${base-path}/intent/*.go"
            - "${base-path}/classifier/*.go"
            - "${base-path}/compensate/*.go"
            - "${base-path}/dedupe/*.go"
            - "${base-path}/outbox/*.go"
            - "${base-path}/consumer/*.go"
            - "${base-path}/tool/*.go"
            - "${base-path}/migrations/*.go"
            - "${base-path}/internal/core/rules/*.go"
            - "${base-path}/internal/store/ledger/*.go"
            - "${base-path}/internal/store/query/*.go"
            - "${base-path}/internal/engine/executor/*.go"
            - "${base-path}/internal/engine/service/*.go"
            - "${base-path}/internal/engine/intake/*.go"
            - "${base-path}/internal/driver/receipt/*.go"
            - "${base-path}/*.go"
            - "!$test"
          deny:
            - {pkg: cel.dev, desc: importing Semel must not link CEL}
            - {pkg: github.com/google/cel-go, desc: importing Semel must not link CEL}
            - {pkg: github.com/semelhq/semel/internal/door/console, desc: importing Semel must not link the console}
            - {pkg: github.com/spf13/cobra, desc: importing Semel must not link cobra}
            - {pkg: github.com/nats-io/nats-server, desc: importing Semel must not link the NATS server}
        pure:
          list-mode: lax
          files:
            - "${base-path}/intent/*.go"
            - "${base-path}/classifier/*.go"
            - "${base-path}/compensate/*.go"
            - "${base-path}/internal/core/rules/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/jackc, desc: this package does no I/O}
            - {pkg: github.com/nats-io, desc: this package does no I/O}
            - {pkg: os, desc: this package does no I/O}
            - {pkg: crypto/rand, desc: randomness comes from the step's seed}
        shipped:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/internal/dev/teststack/*.go"]
          deny:
            - {pkg: github.com/semelhq/semel/internal/dev/teststack, desc: test helpers stay out of the binary}
            - {pkg: github.com/semelhq/semel/internal/dev/servertest, desc: test helpers stay out of the binary}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
