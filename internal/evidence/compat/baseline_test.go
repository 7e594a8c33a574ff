package compat

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var record = flag.Bool("record", false, "for a release: add what is new to the baselines, and store one more database")

func TestMain(m *testing.M) { teststack.Main(m) }

// needs makes a line a demand on users, as in "OWNER needs WHAT". Any other line is an offer.
const needs = " needs "

// A surface is what users can rely on, one fact a line.
type surface []string

func (s *surface) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

// breaks lists the offers that have gone, and the new demands by what was there before.
func breaks(was, now surface) (broken []string) {
	for _, line := range was {
		if !strings.Contains(line, needs) && !slices.Contains(now, line) {
			broken = append(broken, "gone or changed: "+line)
		}
	}
	for _, line := range now {
		if owner, _, demand := strings.Cut(line, needs); demand && slices.Contains(was, owner) && !slices.Contains(was, line) {
			broken = append(broken, "newly demanded: "+line)
		}
	}
	return broken
}

// hold fails unless a surface differs from its baseline only by addition.
func hold(t *testing.T, baseline string, now surface) {
	t.Helper()
	path := filepath.Join("testdata", baseline)
	text, err := os.ReadFile(path)
	if !*record || !errors.Is(err, fs.ErrNotExist) {
		must.NoError(t, err)
	}
	was := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if broken := breaks(was, now); len(broken) > 0 {
		t.Fatalf("this would break users who rely on %s; keep the old beside the new, or see docs/compatibility.md:\n%s", path, strings.Join(broken, "\n"))
	}
	if *record {
		must.NoError(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(now))), "\n")+"\n"), 0o644))
	}
}

// An edit to a source either breaks its surface or does not.
type edit struct {
	old, new string
	breaks   bool
}

// judge shows that a check can fail, and that it lets additions pass.
func judge(t *testing.T, source string, describe func(string) surface, edits []edit) {
	t.Helper()
	was := describe(source)
	for _, e := range edits {
		if !strings.Contains(source, e.old) {
			t.Fatalf("there is no %s to edit", e.old)
		}
		if broken := breaks(was, describe(strings.Replace(source, e.old, e.new, 1))); len(broken) > 0 != e.breaks {
			t.Errorf("from %s to %s: a break is %t, and these were found: %q", e.old, e.new, e.breaks, broken)
		}
	}
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n") // as Git may check it out
}
