package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A reading says which part of a configuration, such as tools.refund, has read a file.
type reading struct{ path, part string }

// fileText is a file's text, less its final line breaks. One configuration reads each file once.
func (v value) fileText(path string) (text string, err error) {
	if !filepath.IsAbs(path) {
		path, err = filepath.Abs(filepath.Join(v.folder, path))
		if err != nil {
			return "", err
		}
	}
	v.readings = append(v.readings, reading{path, partOf(v.path)})
	if text, known := v.files[path]; known {
		return text, nil
	}
	text, err = readText(path)
	if err != nil {
		return "", err
	}
	if v.files == nil {
		v.files = map[string]string{}
	}
	v.files[path] = text
	return text, nil
}

func readText(path string) (string, error) {
	data, err := maxFile.ReadFile(path)
	return strings.TrimRight(string(data), "\n"), err
}

// isPipe is true of anything but a regular file. Reading one again could block for ever.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

// A Watch notices changes to the files that a configuration names. It reads them by
// name, so a rename or a new symlink is a change like any other. The zero value is ready.
type Watch struct {
	// lastRead is what the last poll read, and reported is the last change that a poll returned.
	lastRead, reported map[string]string
}

// Poll returns the texts that differ from those of c, by path. A text counts once two polls in a row agree, so that half of
// a file that is being written is not taken for it. A missing or blank file is no change. isNews says that the last poll gave another answer.
func (w *Watch) Poll(c *Config) (changed map[string]string, isNews bool) {
	read := map[string]string{}
	changed = map[string]string{}
	for _, r := range c.source.readings {
		if _, done := read[r.path]; done || isPipe(r.path) {
			continue
		}
		text, err := readText(r.path)
		if err != nil || strings.TrimSpace(text) == "" {
			continue
		}
		read[r.path] = text
		if text == w.lastRead[r.path] && text != c.source.files[r.path] {
			changed[r.path] = text
		}
	}
	w.lastRead = read
	isNews = !maps.Equal(changed, w.reported)
	w.reported = changed
	return changed, isNews
}

// changedByPart lists which of some changed files each part of the configuration has read. Parts that agree are listed once.
func (s source) changedByPart(changed map[string]string) (groups [][]string) {
	byPart := map[string][]string{}
	for _, r := range s.readings {
		if _, isChanged := changed[r.path]; isChanged {
			byPart[r.part] = append(byPart[r.part], r.path)
		}
	}
	for _, paths := range byPart {
		slices.Sort(paths)
		groups = append(groups, slices.Compact(paths))
	}
	slices.SortFunc(groups, slices.Compare)
	return slices.CompactFunc(groups, slices.Equal)
}
