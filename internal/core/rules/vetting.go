package rules

import (
	"encoding/json"
	"fmt"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

// A vetting is what follows from an intent's call and its tool alone. It is
// worked out once, mostly before any lock is taken, since it costs expressions and hashes.
type vetting struct {
	cfg  *catalog.Catalog
	here *tool.Tool

	// keys is what vetting will read.
	keys []Key
	// twins are the marks that the intent shares with its twins, and line that of its order_by value.
	twins             []dedupe.Mark
	line              dedupe.Mark
	twinsErr, lineErr error
	// question and refusal are its marks of those names, if it will read them.
	question, refusal dedupe.Mark
}

// vetting keeps its answer in the intent, which must be a draft or one being edited.
func vettingOf(c *catalog.Catalog, it *Intent) *vetting {
	here := c.Tool(it.Tool)
	if v := it.vetting; v != nil && v.cfg == c && v.here == here {
		return v
	}
	v := &vetting{cfg: c, here: here, keys: append(make([]Key, 0, 8), toolKeys(c, it.Tool)...)}
	if v.line, v.lineErr = lineOf(c, it, here); v.line != (dedupe.Mark{}) {
		v.keys = append(v.keys, lineKey(v.line))
	}
	if !it.isUndo() {
		v.findKin(it)
	}
	it.vetting = v
	return v
}

func (v *vetting) findKin(it *Intent) {
	if it.Run != "" {
		v.refusal = refusalMark(it)
		v.keys = append(v.keys, markKey(v.refusal))
	}
	if it.minted() {
		v.keys = append(v.keys, markKey(mintedMark(it)))
	}
	if it.RepeatOf != "" {
		// The mark is locked so that a replay of that intent sees this one.
		v.keys = append(v.keys, markKey(repeatMark(it.RepeatOf)), intentKey(it.RepeatOf))
	}
	if v.here == nil || !hasTwins(it, v.here) {
		return
	}
	v.question = questionMark(it)
	v.twins, v.twinsErr = twinMarks(v.cfg, it, v.here)
	v.keys = append(v.keys, markKey(v.question), Key{FlowKey, it.Tool})
	for _, mark := range v.twins {
		v.keys = append(v.keys, markKey(mark))
		if it.RepeatOf != "" { // were it to wait for this key, its own repeat could overtake it
			v.keys = append(v.keys, markKey(questionedUnder(mark)))
		}
	}
}

// valueOf decodes what a function of the policy gives for an intent's call. It is nil for nothing, and for null.
func valueOf(c *catalog.Catalog, it *Intent, of func(intent.Call) (json.RawMessage, error), what string) (any, error) {
	raw, err := of(toCall(c, it))
	if err != nil {
		return nil, fmt.Errorf("they lack %s: %w", what, err)
	}
	if len(raw) == 0 {
		return nil, nil
	}
	return intent.Decode(raw)
}

// vetKeys is what vetting will read. The caller must not change it.
func vetKeys(c *catalog.Catalog, it *Intent) []Key {
	keys := vettingOf(c, it).keys
	return keys[:len(keys):len(keys)]
}
