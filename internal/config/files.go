package config

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"weak"
)

// pollEvery is the gap between two readings of a watched file. A change counts once
// two in a row agree, so that half of a file that is being written is not taken for it.
const pollEvery = 250 * time.Millisecond

// files has the last good text of each file that a configuration names, and
// watches some. It reads them by name, so a rename or a new symlink is a change like any other.
type files struct {
	mu       sync.Mutex
	texts    map[string]string
	watchers []watcher
	// lastRead is what the last poll read. Only poll uses it.
	lastRead map[string]string
}

type reading struct{ path, text string }

type watcher struct {
	// seen is what it was last built from. Only poll changes it.
	seen    []reading
	changed func()
}

// fileText is a file's text, less its final line breaks.
func (l *loader) fileText(path string) (text string, err error) {
	if !filepath.IsAbs(path) {
		path, err = filepath.Abs(filepath.Join(l.folder, path))
		if err != nil {
			return "", err
		}
	}
	if l.files == nil {
		l.files = &files{texts: map[string]string{}}
	}
	l.files.mu.Lock()
	defer l.files.mu.Unlock()
	text, known := l.files.texts[path]
	if !known {
		text, err = readText(path)
		if err == nil {
			l.files.texts[path] = text
		}
	}
	l.readings = append(l.readings, reading{path, text})
	return text, err
}

func readText(path string) (string, error) {
	data, err := maxFile.ReadFile(path)
	return strings.TrimRight(string(data), "\n"), err
}

// watch calls changed, never twice at once, after any of the files has a new text.
func (f *files) watch(seen []reading, changed func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchers = append(f.watchers, watcher{seen, changed})
	if len(f.watchers) == 1 {
		pollWhileUsed(weak.Make(f))
	}
}

// pollWhileUsed ends once no driver refers to the files, so a configuration needs no closing.
func pollWhileUsed(used weak.Pointer[files]) {
	time.AfterFunc(pollEvery, func() {
		if f := used.Value(); f != nil {
			f.poll()
			pollWhileUsed(used)
		}
	})
}

func (f *files) poll() {
	f.mu.Lock()
	watchers := f.watchers
	f.mu.Unlock()
	read := map[string]string{}
	for _, w := range watchers {
		for _, r := range w.seen {
			if _, done := read[r.path]; !done {
				read[r.path] = readIfRegular(r.path)
			}
		}
	}

	f.mu.Lock()
	for path, text := range read {
		if text != "" && text == f.lastRead[path] {
			f.texts[path] = text
		}
	}
	f.lastRead = read
	texts := maps.Clone(f.texts)
	f.mu.Unlock()

	for _, w := range watchers {
		changed := false
		for i, r := range w.seen {
			w.seen[i].text, changed = texts[r.path], changed || texts[r.path] != r.text
		}
		if changed {
			w.changed()
		}
	}
}

// readIfRegular is empty if the file is missing, blank or unreadable, or is a pipe, which could block for ever.
func readIfRegular(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, err := readText(path)
	if err != nil || strings.TrimSpace(text) == "" {
		return ""
	}
	return text
}
