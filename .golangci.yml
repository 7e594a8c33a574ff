version: "2"

run:
  timeout: 30m
  build-tags: [examples, pgbouncer, chaos, browser, mcp, oidc]

# What each package may import is held by internal/evidence/compat/layers_test.go.
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
