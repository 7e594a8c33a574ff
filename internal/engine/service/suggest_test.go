package service

import (
	"testing"

	"github.com/semelhq/semel/internal/store/query"
)

func TestACodeStaysTextInItsRule(t *testing.T) {
	if got, want := quote("a\"'\\${x}\x1b😀"), `"a\u0022\u0027\u005c\u0024\u007bx\u007d\u001b\U0001f600"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARuleMustSuitEveryReplyThatItWouldMatch(t *testing.T) {
	group := func(status int, code, verdict string, happened, notHappened int) *query.ReplyGroup {
		return &query.ReplyGroup{ReplyKind: query.ReplyKind{Status: status, Code: code, Verdict: verdict},
			Count: 1 + happened + notHappened, Happened: happened, NotHappened: notHappened}
	}
	for name, c := range map[string]struct {
		groups []*query.ReplyGroup
		want   string
	}{
		"enough":                   {[]*query.ReplyGroup{group(503, "", "unknown", 0, 10)}, "transient"},
		"too little":               {[]*query.ReplyGroup{group(503, "", "unknown", 0, 9)}, ""},
		"a code speaks against it": {[]*query.ReplyGroup{group(503, "", "unknown", 0, 10), group(503, "x", "unknown", 1, 0)}, ""},
		"a code is untried":        {[]*query.ReplyGroup{group(503, "", "unknown", 0, 10), group(503, "x", "unknown", 0, 0)}, ""},
		"it would hide successes":  {[]*query.ReplyGroup{group(200, "", "unknown", 0, 10), group(200, "", "succeeded", 0, 0)}, ""},
		"always made":              {[]*query.ReplyGroup{group(409, "exists", "unknown", 10, 0)}, "succeeded"},
		"an error is no result":    {[]*query.ReplyGroup{group(500, "", "unknown", 10, 0)}, ""},
	} {
		if got := suggestRules("pay", c.groups).Groups[0].Suggested; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
