package compat

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/config/preset"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server/metrics"
	"github.com/semelhq/semel/migrations"
)

var (
	knownKeys = regexp.MustCompile(`semel.yaml:\d+: (?:(\S+): )?unknown key "\w+"; use one of: (.*)`)
	flagHelp  = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  `)
	series    = regexp.MustCompile(`(?m)^(semel_\w+)(?:\{(.*)\})? `)
	labelName = regexp.MustCompile(`(\w+)="`)
	kindOf    = regexp.MustCompile(`(?m)^# TYPE (semel_.*)`)
)

// The reader lists a section's keys when it meets one that it does not know, so this gives it one in each.
func TestConfigurationKeysOnlyGrow(t *testing.T) {
	t.Parallel()
	var file object
	must.NoError(t, yaml.Unmarshal([]byte(read(t, "testdata", "sections.yaml")), &file))
	parse := func() error {
		text, err := yaml.Marshal(file)
		must.NoError(t, err)
		_, err = config.Parse("semel.yaml", text)
		return err
	}
	must.NoError(t, parse())
	var s surface
	var probe func(any)
	probe = func(value any) {
		items, _ := value.([]any)
		if section, ok := value.(object); ok {
			items = slices.Collect(maps.Values(section))
			section["no_such_key_anywhere"] = []any{}
			if err := parse(); err != nil {
				for _, match := range knownKeys.FindAllStringSubmatch(err.Error(), -1) {
					for key := range strings.SplitSeq(match[2], ", ") {
						s.add("%s", strings.TrimPrefix(match[1]+"."+key, "."))
					}
				}
			}
			delete(section, "no_such_key_anywhere")
		}
		for _, item := range items {
			probe(item)
		}
	}
	probe(file)
	for _, name := range preset.Names() {
		s.add("preset %s", name)
		for _, p := range preset.Find(name).Parameters {
			if s.add("preset %s takes %s", name, p.Name); p.IsRequired() {
				s.add("preset %s%s%s", name, needs, p.Name)
			}
		}
	}
	hold(t, "config.txt", s)
}

func TestCommandsAndFlagsOnlyGrow(t *testing.T) {
	t.Parallel()
	var s surface
	s.addCommand(nil, func(args ...string) string {
		var out strings.Builder
		if code := cli.Run(t.Context(), args, strings.NewReader(""), &out, io.Discard); code != 0 {
			t.Fatalf("semel %v: exit code %d", args, code)
		}
		return out.String()
	})
	hold(t, "cli.txt", s)
}

// addCommand reads the flags from the help, and the verbs and required flags from what a shell would complete.
func (s *surface) addCommand(words []string, run func(...string) string) {
	name := strings.Join(slices.Concat([]string{"semel"}, words), " ")
	s.add("%s", name)
	for _, match := range flagHelp.FindAllStringSubmatch(run(slices.Concat(words, []string{"--help"})...), -1) {
		for _, spelling := range match[1:3] {
			if spelling != "" && match[2] != "--help" {
				s.add("%s %s%s", name, spelling, map[bool]string{true: " VALUE"}[match[3] != ""])
			}
		}
	}
	for line := range strings.Lines(run(slices.Concat([]string{"__complete"}, words, []string{""})...)) {
		switch word, _, described := strings.Cut(line, "\t"); {
		case !described, word == "help", word == "completion":
		case strings.HasPrefix(word, "-"):
			s.add("%s%s%s", name, needs, word)
		default:
			s.addCommand(slices.Concat(words, []string{word}), run)
		}
	}
}

func TestBreaksOfACommandLineAreFound(t *testing.T) {
	t.Parallel()
	judge(t, "list note n optional", func(source string) (s surface) {
		words := strings.Fields(source)
		s.addCommand(nil, func(args ...string) string {
			var out strings.Builder
			root, verb := &cobra.Command{Use: "semel"}, &cobra.Command{Use: words[0], Short: "A verb", Run: func(*cobra.Command, []string) {}}
			verb.Flags().StringP(words[1], words[2], "", "a flag")
			switch words[3] {
			case "more":
				verb.Flags().Bool("more", false, "another")
			case "required":
				must.NoError(t, verb.MarkFlagRequired(words[1]))
			}
			root.AddCommand(verb)
			root.SetArgs(args)
			root.SetOut(&out)
			root.SetErr(io.Discard)
			must.NoError(t, root.Execute())
			return out.String()
		})
		return s
	}, []edit{{"optional", "more", false}, {"list", "show", true}, {"note", "why", true}, {" n ", " m ", true}, {"optional", "required", true}})
}

// The other types of event are constants of the Go API.
func TestSubjectsAndEventsOnlyGrow(t *testing.T) {
	t.Parallel()
	streams := consumer.Streams{Namespace: "semel"}
	s := surface{streams.Intents(), streams.Events(), streams.Dead(), streams.Witness(), streams.IntentSubject("AGENT"),
		streams.EventSubject("AGENT", "TYPE"), streams.DeadSubject("AGENT"), streams.ReceiptSubject("AGENT", "TOKEN"), intent.HeaderReceipt}
	for _, state := range intent.States() {
		s.add("%s", state.Event())
	}
	for _, state := range []intent.PlanState{intent.PlanRunning, intent.PlanStalled, intent.PlanUndoing, intent.PlanSucceeded, intent.PlanUndone, intent.PlanFailed} {
		s.add("%s", state.Event())
	}
	hold(t, "nats.txt", s)
}

// Some gauges show only while there is something to count, so this scrapes a stored database, under another name.
func TestMetricsOnlyGrow(t *testing.T) {
	t.Parallel()
	stack, all := teststack.Shared(t), fixtures(t)
	pool, js, streams := stack.Pool(t), stack.JetStream(t), consumer.Streams{Namespace: stack.Namespace}
	load(t, pool, stack.Namespace, read(t, all[len(all)-1], databaseFile))
	_, err := migrations.Apply(t.Context(), pool, stack.Namespace)
	must.NoError(t, err)
	must.NoError(t, streams.Ensure(t.Context(), js))
	handler := metrics.NewMeter([]string{"pay"}).Handler(metrics.Sources{
		Pool: pool, Schema: stack.Namespace, JetStream: js, Intents: streams.Intents(), Slots: func() (int, int) { return 0, 1 },
		Budgets:      func(context.Context) ([]intent.BudgetView, error) { return []intent.BudgetView{{Name: "daily"}}, nil },
		Destinations: func() []string { return nil }, Certificate: func() *tls.Certificate { return &tls.Certificate{Leaf: &x509.Certificate{}} },
	})
	var page string
	teststack.Eventually(t, "a whole scrape", func() bool {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		page = answer.Body.String()
		return strings.Contains(page, "semel_database_up 1") && strings.Contains(page, "semel_nats_up 1")
	})
	var s surface
	for _, match := range kindOf.FindAllStringSubmatch(page, -1) {
		s.add("%s", match[1])
	}
	for _, match := range series.FindAllStringSubmatch(page, -1) {
		for _, label := range labelName.FindAllStringSubmatch(match[2], -1) {
			s.add("%s by %s", match[1], label[1])
		}
	}
	hold(t, "metrics.txt", s)
}
