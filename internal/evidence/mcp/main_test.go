//go:build mcp

// Package mcp_test meets Semel with programs that others wrote: the reference MCP
// servers, and the protocol's conformance suite. The script .ci/mcp installs them.
package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/semelhq/semel/internal/dev/teststack"
)

// TestMain puts the installed programs first on PATH: node, conformance,
// mcp-server-everything, mcp-server-filesystem and mcp-server-memory.
func TestMain(m *testing.M) {
	if err := useInstalledPrograms(); err != nil {
		fmt.Fprintf(os.Stderr, "%v; run .ci/mcp to install what these tests need\n", err)
		os.Exit(1)
	}
	teststack.Main(m)
}

func useInstalledPrograms() error {
	folder, err := filepath.Abs(filepath.Join("node_modules", ".bin"))
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(folder, "node")); err != nil {
		return err
	}
	return os.Setenv("PATH", folder+string(os.PathListSeparator)+os.Getenv("PATH"))
}
