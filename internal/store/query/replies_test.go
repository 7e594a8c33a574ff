package query

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

func TestEvidenceCountsOnlyForTheAttemptThatItSpeaksOf(t *testing.T) {
	type attempt struct {
		status, rule int
		classifier.Attempt
	}
	var (
		doubt   = attempt{status: 500}
		silent  = attempt{}
		cleared = attempt{status: 502, Attempt: classifier.Attempt{Cleared: classifier.ByLookup}}
		limited = attempt{status: 429, Attempt: classifier.Attempt{Verdict: classifier.Transient}}
		ruled   = attempt{status: 503, rule: 1, Attempt: classifier.Attempt{Verdict: classifier.Transient}}
		success = attempt{status: 200, Attempt: classifier.Attempt{Verdict: classifier.Succeeded}}
	)
	for name, c := range map[string]struct {
		attempts []attempt
		found    bool
		want     string // status+happened-not
	}{
		"a lone doubt that was found":       {[]attempt{doubt}, true, "500+1-0"},
		"either of two could have done it":  {[]attempt{doubt, silent}, true, "500+0-0"},
		"a success under the same key":      {[]attempt{doubt, success}, false, "200+0-0 500+0-0"},
		"cleared, and the next was found":   {[]attempt{cleared, doubt}, true, "500+1-0 502+0-1"},
		"cleared, and found after all":      {[]attempt{cleared}, true, "502+1-0"},
		"one of two clearings was wrong":    {[]attempt{cleared, cleared}, true, "502+0-0"},
		"a refusal by default is believed":  {[]attempt{limited, doubt}, true, "429+0-0 500+1-0"},
		"a refusal by rule could be untrue": {[]attempt{ruled, doubt}, true, "500+0-0 503+0-0"},
	} {
		var attempts []classifier.Attempt
		var notes []record.Note
		for i, a := range c.attempts {
			attempts = append(attempts, a.Attempt)
			notes = append(notes, record.Note{Attempt: i + 1, Source: intent.FromResponse, Finding: a.Verdict.String(), Status: a.status, Rule: a.rule})
		}
		if c.found {
			notes = append(notes, record.Note{Attempt: len(attempts), Source: intent.FromLookup, Finding: "found", Status: 200})
		}
		groups, got := replyGroups{}, []string{}
		groups.add(attempts, notes)
		for _, g := range groups {
			got = append(got, fmt.Sprintf("%d+%d-%d", g.Status, g.Happened, g.NotHappened))
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
