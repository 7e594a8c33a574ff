package main

import (
	"regexp"
	"strings"
	"testing"
)

func output(t *testing.T, args string) string {
	t.Helper()
	var out strings.Builder
	if err := run(strings.Fields(args), &out); err != nil {
		t.Fatalf("%s: %v\n%s", args, err, &out)
	}
	return out.String()
}

func TestWorkersDoNotChangeTheResult(t *testing.T) {
	speed := regexp.MustCompile(`\(.*-workers \d\)`)
	one, two := output(t, "-intents 100 -from 7 -workers 1"), output(t, "-intents 100 -from 7 -workers 2")
	if speed.ReplaceAllString(one, "") != speed.ReplaceAllString(two, "") || !strings.Contains(one, "intents in seeds 7 to ") {
		t.Fatalf("one worker says:\n%s\nand two say:\n%s", one, two)
	}
}

func TestASeedTellsItsStory(t *testing.T) {
	if story := output(t, "-seed 0"); !strings.HasPrefix(story, "seed 0: ") || !strings.Contains(story, "attempt 1 by first") {
		t.Fatal(story)
	}
}

func TestBadFlagsNameTheCure(t *testing.T) {
	for args, want := range map[string]string{"42": "use -seed", "-intents 0": "at least 1", "-workers 0": "from 1 to 256"} {
		if err := run(strings.Fields(args), &strings.Builder{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
