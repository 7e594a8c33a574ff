// This file keeps Go's tools out of node_modules, where some packages ship Go files.
module github.com/semelhq/semel/sdk/typescript
