package rules_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/tool"
)

var update = flag.Bool("update", false, "rewrite the transcripts with what the rules do now")

// TestTranscripts plays the stories in testdata, whose README explains them.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no transcripts", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n")), "\n")
			got := play(t, want)
			if *update {
				if err := os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			got, want = append(got, "(the end)"), append(want, "(the end)")
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("%s:%d:\n got: %s\nwant: %s\nif the change is meant, run with -update and read the diff", path, i+1, got[i], want[i])
				}
			}
		})
	}
}

// play runs a transcript's commands, and returns it with their real output.
func play(t *testing.T, lines []string) []string {
	var out []string
	var s *story
	for _, line := range lines {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out = append(out, line)
		if strings.HasPrefix(line, "== ") {
			s = newStory(t, &out)
		} else if command, ok := strings.CutPrefix(line, "> "); ok {
			s.run(command)
			if s.Err != nil {
				t.Fatalf("%s\n%v", strings.Join(out[max(len(out)-20, 0):], "\n"), s.Err)
			}
		}
	}
	return out
}

// A story has two executors: full has every tool, and bare has none.
type story struct {
	*sim.World
	t          *testing.T
	out        *[]string
	spec       catalog.Spec
	full, bare *catalog.Current
	fates      map[string][]sim.Fate
	states     map[string]string
	// quiet hides what happens, and counts the events instead.
	quiet, verbose bool
	events         map[string]int
}

func newStory(t *testing.T, out *[]string) *story {
	s := &story{World: sim.New(1), t: t, out: out, fates: map[string][]sim.Fate{}, states: map[string]string{}, events: map[string]int{},
		spec: catalog.Spec{Namespace: "semel", Tools: map[string]*tool.Tool{}}, full: &catalog.Current{}, bare: &catalog.Current{}}
	s.swapCatalogs()
	s.Executors = []*catalog.Current{s.bare, s.full}
	s.Fate, s.OnCommit = s.fate, s.tell
	s.Provider.OnEffect = func(r *sim.Record) {
		s.events["EFFECT"]++
		s.happened("EFFECT %s", r.Intent)
	}
	return s
}

// swapCatalogs puts the story's spec in force on both executors.
func (s *story) swapCatalogs() {
	s.full.Store(catalog.New(s.spec))
	s.bare.Store(catalog.New(catalog.Spec{Namespace: s.spec.Namespace, Agents: s.spec.Agents}))
}

func (s *story) fate(job *rules.Job) sim.Fate {
	name := job.Call.ID
	if job.Request == nil {
		name += "?"
		if s.verbose {
			s.happened("%s is looked up", job.Call.ID)
		}
	}
	for _, name := range []string{name, "*" + name[len(job.Call.ID):]} {
		if script := s.fates[name]; len(script) > 0 {
			s.fates[name] = script[1:]
			return script[0]
		}
	}
	return sim.Fate{}
}

func (s *story) say(format string, args ...any) {
	*s.out = append(*s.out, "  "+fmt.Sprintf(format, args...))
}

func (s *story) happened(format string, args ...any) {
	if !s.quiet {
		s.say("%-7s %s", s.Elapsed().Round(100*time.Millisecond), fmt.Sprintf(format, args...))
	}
}

// tell prints each change of state, warrant, piece of evidence and case.
func (s *story) tell(c *rules.Outcome) {
	for _, entry := range c.Journal {
		var parts []string
		for _, n := range entry.Notes {
			switch {
			case n.Warrant != "":
				parts = append(parts, fmt.Sprintf("attempt %d by %s", n.Attempt, n.Warrant))
			case n.Late:
				parts = append(parts, fmt.Sprintf("late response to %d: %s", n.Attempt, n.Finding))
			case n.Source != "" && strings.HasPrefix(n.Text, "this proves nothing"):
				parts = append(parts, fmt.Sprintf("%s: %s (%s)", n.Source, n.Finding, n.Text))
			case n.Source != "":
				parts = append(parts, fmt.Sprintf("%s: %s", n.Source, n.Finding))
			}
		}
		state := entry.State
		if it := s.Store.Intent(entry.ID); it != nil {
			state = strings.TrimSpace(state + " " + string(it.Code()) + it.SameAs)
		}
		if state != s.states[entry.ID] {
			s.states[entry.ID], parts = state, append(parts, "-> "+state)
		}
		if parts != nil {
			s.happened("%s %s", entry.ID, strings.Join(parts, " "))
		}
	}
	for _, e := range c.Events {
		name := strings.TrimPrefix(e.Type, "semel.")
		s.events[name]++
		switch data := e.Data.(type) {
		case *intent.Case:
			s.happened("%s %s: %s of %s, for %s", s.caseName(data.ID), strings.TrimPrefix(name, "case."), data.Kind, data.Subject, data.Role)
			if obstacle := data.RetryObstacle; obstacle != nil {
				s.happened("%s says, with final %t: %s", s.caseName(data.ID), obstacle.Final, obstacle.Message)
			}
		case *intent.ToolStatus:
			s.happened("%s %s", data.Tool, strings.TrimPrefix(name, "tool."))
		case *intent.View:
			if data.State == intent.Duplicate || data.SeenBefore {
				s.happened("%s event %s, next %s%s", e.Subject, name, data.Next, spaced(string(data.Result)))
			}
		}
	}
}

// caseName numbers cases in order of opening, since their ids are random.
func (s *story) caseName(id string) string {
	return fmt.Sprint("case", 1+slices.IndexFunc(s.Store.Cases(), func(c *record.Case) bool { return c.ID == id }))
}

func (s *story) sayView(v *intent.View) {
	line := fmt.Sprintf("%s is %s, next %s, attempts %d, effects %d%s", v.ID, v.State, v.Next, v.Attempts, s.Provider.Effects(v.ID), spaced(string(v.Result)))
	if v.Case != nil {
		line += ", waits on " + s.caseName(v.Case.ID)
	}
	if v.Differs != nil {
		line += ", differs in " + strings.Join(v.Differs, " and ")
	}
	if v.Pruned {
		line += fmt.Sprintf(", pruned (reference %q, same_as %q, from %s to %s)", v.Reference, v.SameAs, v.CreatedAt.Sub(sim.Epoch), v.UpdatedAt.Sub(sim.Epoch))
	}
	if v.Undone {
		line += ", undone"
	}
	if v.Contradicted {
		line += ", contradicted"
	}
	s.say("%s", line)
}

func (s *story) sayPlan(v *intent.PlanView) {
	line := fmt.Sprintf("%s is %s, next %s", v.ID, v.State, v.Next)
	if v.Case != nil {
		line += ", waits on " + s.caseName(v.Case.ID)
	}
	for _, step := range v.Steps {
		if step.Stands {
			line += fmt.Sprintf(", %s stands with %s", step.Name, step.Intent.Args)
		}
		if step.Acknowledged {
			line += " (acknowledged)"
		}
	}
	s.say("%s", line)
}

func spaced(text string) string { return strings.TrimRight(" "+text, " ") }
