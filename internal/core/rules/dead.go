package rules

import (
	"fmt"

	"github.com/semelhq/semel/intent"
)

func deadTopic(tool string) string { return "dead " + tool }

func deadKeys(tool string) []Key { return []Key{{TopicKey, deadTopic(tool)}, markKey(deadMark(tool))} }

// keepDeadLettersCase keeps one case open for as long as a tool has dead intents.
func (t *tx) keepDeadLettersCase(it *Intent, from intent.State) {
	if it.State != intent.Dead && from != intent.Dead {
		return
	}
	t.need(deadKeys(it.Tool)...)
	last := t.topic(deadTopic(it.Tool))
	switch open := last != nil && last.Closed == nil; {
	case it.State == intent.Dead && !open:
		c := t.newCase(intent.CaseDeadLetters, it.Tool, "", t.spec(it.Tool))
		c.Topic = deadTopic(it.Tool)
		c.Summary = fmt.Sprintf("%s has dead intents, none of which took effect. The first was %q: %s. Replay or discard them.", it.Tool, it.ID, clip(it.Error.Message, 300))
		t.open(c)
	case open && len(t.holders(deadMark(it.Tool), nil)) == 0:
		t.close(*last, intent.Closing{Note: "no dead intent is left"})
	}
}
