package compat

import (
	"context"
	"crypto/sha256"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/server/notify"
)

const migrationsFolder = "../../../migrations"

// With another digest, an attempt in doubt would lose its key's guarantee at an
// upgrade. Under another destination, the notices that wait would never go.
func TestDigestsAndDestinationsNeverChange(t *testing.T) {
	t.Parallel()
	hold(t, "derived.txt", derive(t, read(t, "testdata", "sections.yaml")))
}

func derive(t *testing.T, file string) (s surface) {
	t.Helper()
	cfg, err := config.Parse("semel.yaml", []byte(file))
	must.NoError(t, err)
	defer cfg.Close()
	tools := maps.Clone(cfg.Tools)
	tools["GO"] = semel.Func[object, string]{Name: "GO", Call: func(context.Context, intent.Call, object) (string, error) { return "", nil }}.Tool()
	for name, declared := range tools {
		request, err := declared.Driver.Prepare(intent.Call{ID: "a", Agent: "bot", Run: "r", Attempt: 1, Key: "61abd8be-e998-53f5-983c-f21cb02fc77c",
			Args: intent.NewArgs([]byte(`{"order": "é/1 <&>", "amount": 15.00, "more": [null, true, 9007199254740993]}`))})
		must.NoError(t, err)
		s.add("digest of %s: %s", name, request.Digest())
	}
	receivers, err := notify.Receivers(cfg)
	must.NoError(t, err)
	for i, receiver := range receivers {
		s.add("destination of notify[%d]: %s", i+1, receiver.Relay.Destination)
	}
	return s
}

func TestChangedDigestsAndDestinationsAreFound(t *testing.T) {
	t.Parallel()
	judge(t, read(t, "testdata", "sections.yaml"), func(file string) surface { return derive(t, file) },
		[]edit{{"attempts: 4", "attempts: 5", false}, {"mode=live", "mode=test", true}, {"case.opened", "case.closed", true}})
}

func TestMigrationsAreNeverEdited(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(migrationsFolder + "/*.sql")
	must.NoError(t, err)
	scripts := map[string]string{}
	for _, path := range paths {
		scripts[filepath.Base(path)] = read(t, path)
	}
	hold(t, "migrations.txt", checksums(scripts))
}

// checksums covers each migration's place too, since that is its version.
func checksums(scripts map[string]string) (s surface) {
	for i, name := range slices.Sorted(maps.Keys(scripts)) {
		s.add("%04d %s %x", i+1, name, sha256.Sum256([]byte(scripts[name])))
	}
	return s
}

func TestEditedMigrationsAreFound(t *testing.T) {
	t.Parallel()
	judge(t, "1=one 3=three", func(source string) surface {
		scripts := map[string]string{}
		for file := range strings.FieldsSeq(source) {
			name, script, _ := strings.Cut(file, "=")
			scripts[name] = script
		}
		return checksums(scripts)
	}, []edit{{"three", "three 4=four", false}, {"one", "one;", true}, {"one", "one 2=two", true}, {" 3=three", "", true}})
}
