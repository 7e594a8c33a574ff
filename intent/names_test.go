package intent_test

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

func TestDerivedIDs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ id, want, undoes string }{
		{"p", "p", ""},
		{intent.StepID("p", "a", 1), "p~a", ""},
		{intent.StepID("p", "a", 2), "p~a~2", ""},
		{intent.StepID("p", "redundo", 1), "p~redundo", ""},
		{intent.UndoID("p"), "p~undo", "p"},
		{intent.UndoID(intent.StepID("p", "a", 2)), "p~a~2~undo", "p~a~2"},
	} {
		original, isUndo := intent.Undoes(c.id)
		if c.id != c.want || intent.Root(c.id) != "p" || isUndo != (c.undoes != "") || isUndo && original != c.undoes {
			t.Errorf("%q has the root %q and undoes %q (%t), want %+v", c.id, intent.Root(c.id), original, isUndo, c)
		}
	}
}

func TestTheLongestDerivedIDCanBeNamed(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("é", intent.MaxName)
	id := intent.UndoID(intent.StepID(name, name, 999_999_999))
	if got := parse(t, with(`"repeat_of":`+quoted(id))).Intent.RepeatOf; got != id {
		t.Errorf("repeat_of is %q", got)
	}
	for bad, cause := range map[string]string{id + "x": "more than 416", "": "blank", "a\x00": "control", "a\xff": "UTF-8"} {
		if err := intent.CheckID(bad); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q: got %v, want %q", bad, err, cause)
		}
	}
}

func TestAnAgentIsOneTokenOfASubject(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"support-bot", "_a", "助手", strings.Repeat("a", 100)} {
		if err := intent.CheckAgent(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for name, cause := range map[string]string{
		"": "blank", "a\n": "control", "a\xff": "UTF-8", strings.Repeat("a", 101): "more than 100",
		"_": "one word", "a.b": "one word", "*": "one word", "a>": "one word", "a b": "one word", "a\u00a0b": "one word",
	} {
		if err := intent.CheckAgent(name); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", name, err, cause)
		}
	}
}
