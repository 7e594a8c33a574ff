package mcptool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/tool"
)

// keepShape replaces a result that was cut to a string, if it fits without its largest images,
// sounds and resources. Half of one is of no use, and would reach a model as text.
func (d *Driver) keepShape(cut tool.Outcome, result json.RawMessage) tool.Outcome {
	var members map[string]json.RawMessage
	var blocks []json.RawMessage
	if json.Unmarshal(result, &members) != nil || json.Unmarshal(members["content"], &blocks) != nil {
		return cut
	}
	largestFirst := make([]*json.RawMessage, len(blocks))
	for i := range blocks {
		largestFirst[i] = &blocks[i]
	}
	slices.SortStableFunc(largestFirst, func(a, b *json.RawMessage) int { return cmp.Compare(len(*b), len(*a)) })
	size := len(result)
	for _, block := range largestFirst {
		var kind struct{ Type string }
		_ = json.Unmarshal(*block, &kind) // a block with no type stays
		if size <= tool.MaxResult || !slices.Contains([]string{"image", "audio", "resource"}, kind.Type) {
			continue
		}
		note := fmt.Appendf(nil, `{"type":"text","text":"[%s of %d bytes left out: a result is at most 1 MiB]"}`, kind.Type, len(*block))
		size += len(note) - len(*block)
		*block = note
	}
	members["content"], _ = plainjson.Marshal(blocks) // These were read from JSON.
	if size > tool.MaxResult {                        // Servers often repeat the blocks here.
		delete(members, "structuredContent")
	}
	smaller, _ := plainjson.Marshal(members)

	plain := reply.Reader{Secrets: d.spec.Reader.Secrets}
	kept := plain.Reply(intent.Call{}, &classifier.Response{Status: http.StatusOK, Body: smaller}, classifier.Succeeded).Outcome
	if kept.Truncated {
		return cut
	}
	kept.Truncated, kept.Reference = true, cut.Reference
	return kept
}
