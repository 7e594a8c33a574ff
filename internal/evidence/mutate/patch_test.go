package main

import (
	"go/parser"
	"go/token"
	"testing"
)

// A patch that has gone stale would otherwise show only when someone runs the command.
func TestEveryPatchApplies(t *testing.T) {
	patches, err := readPatches()
	if err != nil || len(patches) < 12 {
		t.Fatalf("%d patches, %v", len(patches), err)
	}
	for _, p := range patches {
		source, err := p.apply("../../..")
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), p.file, source, 0)
		}
		if err != nil || p.before == p.after {
			t.Errorf("%s changes nothing, or: %v", p.name, err)
		}
	}
}

func TestAStalePatchIsRefused(t *testing.T) {
	p, err := parsePatch("stale", "rule: none\r\nfile: patch.go\r\n\r\n-no such line\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := p.apply("."); err == nil {
		t.Error("a patch applied to a file that lacks its lines")
	}
}
