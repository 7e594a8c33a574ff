package seeded

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxStory bounds a story of intents that spin.
const maxStory = 2000

// A line is something that happened to an intent or plan, or with no id to the whole world.
type line struct {
	at       time.Duration
	id, text string
}

func (w *world) say(id, format string, args ...any) {
	if w.telling {
		w.story = append(w.story, line{w.Elapsed(), id, fmt.Sprintf(format, args...)})
	}
}

// Replay runs a seed, and tells what happened to the intents that its violation concerns, or else to all.
func Replay(seed uint64) (Result, string) {
	w := newWorld(seed)
	w.telling = true
	result := w.play()
	return result, w.tell(result)
}

func (w *world) tell(result Result) string {
	for _, it := range w.history.Intents {
		for _, r := range w.provider.Books(it.ID) {
			what := "EFFECT"
			if r.Fails {
				what = "no effect: the work fails"
			}
			w.story = append(w.story, line{r.Done, it.ID, fmt.Sprintf("%s (%s, of attempt %d, in lookups from %.3fs)", what, r.ID, r.Attempt, r.Shown.Seconds())})
		}
	}
	slices.SortStableFunc(w.story, func(a, b line) int { return cmp.Compare(a.at, b.at) })
	if v := result.Violation; v != nil {
		w.story = slices.DeleteFunc(w.story, func(l line) bool {
			return l.id != "" && !slices.ContainsFunc(v.IDs, func(id string) bool { return intent.Root(id) == intent.Root(l.id) })
		})
	}
	var story strings.Builder
	for _, l := range w.story[:min(len(w.story), maxStory)] {
		fmt.Fprintf(&story, "%9.3fs  %s\n", l.at.Seconds(), strings.TrimSpace(l.id+" "+l.text))
	}
	return story.String()
}

// tellCommit tells each change of state, warrant, piece of evidence and case.
func (w *world) tellCommit(c *rules.Outcome) {
	if !w.telling {
		return
	}
	for _, entry := range c.Journal {
		var parts []string
		for _, n := range entry.Notes {
			if n.Warrant != "" {
				parts = append(parts, fmt.Sprintf("attempt %d by %s", n.Attempt, n.Warrant))
			} else if n.Source != "" {
				parts = append(parts, fmt.Sprintf("%s on attempt %d: %s", n.Source, n.Attempt, n.Finding))
			}
		}
		if it := w.intents[entry.ID]; it == nil || len(it.Said) == 0 || it.Said[len(it.Said)-1].State != entry.State {
			parts = append(parts, "-> "+entry.State)
			if row := w.store.Intent(entry.ID); row != nil {
				parts = append(parts, string(row.Code())+row.SameAs)
			}
		}
		if parts != nil {
			w.say(entry.ID, "%s", strings.Join(parts, " "))
		}
	}
	for _, event := range c.Events {
		switch data := event.Data.(type) {
		case *intent.ToolStatus:
			w.say("", "%s: %s", data.Tool, event.Type)
		case *intent.Case:
			what := strings.TrimPrefix(event.Type, "semel.case.")
			if data.Closed != nil && data.Closed.Decision != "" {
				what = fmt.Sprintf("decided as %s (retry: %t, new key: %t)", data.Closed.Decision, data.Closed.Retry, data.Closed.NewKey)
			}
			w.say(data.Subject, "%s case for %s %s", data.Kind, data.Role, what)
		}
	}
}

// A Tally counts what happened, by group and name.
type Tally map[[2]string]int

func (t Tally) add(group, name string) { t[[2]string{group, name}]++ }

// Add adds another's counts.
func (t Tally) Add(other Tally) {
	for key, n := range other {
		t[key] += n
	}
}

// Intents is how many were recorded, steps and undos included.
func (t Tally) Intents() (n int) {
	for key, count := range t {
		if key[0] == "intents" {
			n += count
		}
	}
	return n
}

// String has a line for each group.
func (t Tally) String() string {
	var text strings.Builder
	var group string
	for _, key := range slices.SortedFunc(maps.Keys(t), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		lead := "; "
		if key[0] != group {
			group, lead = key[0], "\n"+key[0]+": "
		}
		fmt.Fprintf(&text, "%s%s %d", lead, key[1], t[key])
	}
	return strings.TrimSpace(text.String())
}
