package config

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"weak"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestOnlyASettledTextIsAChange(t *testing.T) {
	t.Parallel()
	path, changes := filepath.Join(t.TempDir(), "secret"), 0
	f := &files{texts: map[string]string{path: "old"}, watchers: []watcher{{[]reading{{path, "old"}}, func() { changes++ }}}}
	const missing = "missing"
	for _, step := range []struct {
		text  string
		polls int
		want  string
	}{{missing, 3, "old"}, {"", 3, "old"}, {" \n", 3, "old"}, {"old\n", 3, "old"}, {"ne", 1, "old"}, {"\ufeffnew\r\n", 3, "new"}, {"\x00\x00\x00", 3, "new"}} {
		if step.text != missing {
			must.DeepEqual(t, os.WriteFile(path, []byte(step.text), 0o600), nil)
		}
		for range step.polls {
			f.poll()
		}
		must.DeepEqual(t, f.texts[path], step.want)
	}
	must.DeepEqual(t, changes, 1)
}

func TestWatchingEndsWithTheConfiguration(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "secret")
	must.DeepEqual(t, os.WriteFile(path, []byte("a-secret"), 0o600), nil)
	c := parse(t, `tools: {pay: {http: {url: "https://pay.example/", headers: {X-Key: '${file:`+path+`}'}}}}`)
	watched := weak.Make(c.Tools["pay"].Driver.(*reloadingDriver).loader.files)
	teststack.Eventually(t, "the files to be let go", func() bool {
		runtime.GC()
		return watched.Value() == nil
	})
}
