package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

//go:embed patches/*.patch
var patchFiles embed.FS

// A patch removes one safety rule. Its file has the lines "rule:", "file:" and,
// unless the simulator is to catch it, "test:" with a package and a test's name.
// Then come the lines to take out, after "-", and those to put in, after "+".
type patch struct {
	name, rule, file string
	pkg, test        string
	before, after    string
}

func readPatches() (patches []patch, err error) {
	paths, _ := fs.Glob(patchFiles, "patches/*.patch") // the pattern is well formed
	for _, name := range paths {
		data, _ := patchFiles.ReadFile(name) // it has just been listed
		p, err := parsePatch(strings.TrimSuffix(path.Base(name), ".patch"), string(data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		patches = append(patches, p)
	}
	return patches, nil
}

func parsePatch(name, text string) (patch, error) {
	p := patch{name: name}
	for line := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case line[0] == '-':
			p.before += line[1:]
		case line[0] == '+':
			p.after += line[1:]
		case key == "rule":
			p.rule = value
		case key == "file":
			p.file = value
		case key == "test":
			p.pkg, p.test, _ = strings.Cut(value, " ")
		case key != "":
			return p, fmt.Errorf("%q is no part of a patch; begin the line with rule:, file:, test:, - or +", key)
		}
	}
	if p.rule == "" || p.file == "" || p.before == "" {
		return p, errors.New("a patch needs a rule, a file and a line to take out")
	}
	return p, nil
}

// apply gives the patched source. It changes no file.
func (p patch) apply(root string) (string, error) {
	data, err := os.ReadFile(filepath.Join(root, p.file))
	if err != nil {
		return "", err
	}
	source := strings.ReplaceAll(string(data), "\r\n", "\n")
	if n := strings.Count(source, "\n"+p.before); n != 1 {
		return "", fmt.Errorf("%s has the lines of %s.patch %d times, not once; bring the patch up to date", p.file, p.name, n)
	}
	return strings.Replace(source, "\n"+p.before, "\n"+p.after, 1), nil
}
