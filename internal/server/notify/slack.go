package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/outbox"
)

const (
	// maxListed is how many events a digest spells out. The rest are counted.
	maxListed = 10
	maxQuoted = 400
)

type slack struct {
	to        *endpoint
	publicURL string
}

// send posts one message, however many events there are.
func (s slack) send(ctx context.Context, msgs []outbox.Message) []error {
	body, _ := json.Marshal(map[string]any{ // these always encode
		"text": s.digest(msgs), "link_names": false, "unfurl_links": false, "unfurl_media": false,
	})
	return slices.Repeat([]error{s.to.post(ctx, http.Header{"Content-Type": {"application/json"}}, body)}, len(msgs))
}

func (s slack) digest(msgs []outbox.Message) string {
	var lines []string
	if len(msgs) > 1 {
		lines = append(lines, fmt.Sprintf("*Semel: %d events*", len(msgs)))
	}
	rest := map[string]int{}
	for i, msg := range msgs {
		if n := readEventSummary(msg.Body); i < maxListed {
			lines = append(lines, s.line(n))
		} else {
			rest[heading(n)]++
		}
	}
	for _, what := range slices.Sorted(maps.Keys(rest)) {
		lines = append(lines, fmt.Sprintf("… and %d more: %s", rest[what], what))
	}
	return strings.Join(lines, "\n")
}

// heading holds only Semel's own words, and names from the configuration.
func heading(n eventSummary) string {
	what := strings.ReplaceAll(strings.TrimPrefix(n.Type, "semel."), ".", " ")
	if n.aboutCase() {
		what += fmt.Sprintf(" (%s, for %s)", n.Data.Kind, quote(n.Data.Role))
	}
	return what
}

func (s slack) line(n eventSummary) string {
	line := "• " + heading(n) + ": " + quote(n.Subject)
	switch link := n.link(s.publicURL); {
	case link != "":
		line += " <" + strings.ReplaceAll(link, "&", "&amp;") + "|open the case>"
	case n.aboutCase():
		line += " " + quote("semel case show "+n.Data.ID)
	}
	switch {
	case n.Data.Closed != nil && n.Data.Closed.By == "":
		line += "\n    " + quote(n.Data.Closed.Note)
	case n.Data.Closed != nil:
		line += "\n    " + quote(fmt.Sprintf("%s %s%s: %s", n.Data.Closed.By, cmp.Or(n.Data.Closed.Decision, "closed it"), qualifier(n.Data.Closed), n.Data.Closed.Note))
		if n.Data.RetryObstacle != nil {
			line += "\n    " + quote(n.Data.RetryObstacle.Message)
		}
	case len(n.Data.ApprovedBy) > 0:
		line += "\n    " + quote(view.Tally(&n.Data.Case)) + " " + quote(n.Data.Summary)
	case n.aboutCase():
		line += "\n    " + quote(n.Data.Summary)
	case n.Data.StoppedBy != "":
		line += "\n    " + quote(n.Data.StoppedBy+": "+n.Data.Note)
	case n.Data.PausedBy != "":
		line += "\n    " + quote(n.Data.PausedBy+": "+n.Data.Note)
	case n.Data.BreakerOpen:
		line += "\n    Its provider keeps failing. Its intents wait until a probe gets through."
	case n.Data.Error != nil:
		line += "\n    " + quote(n.Data.Error.Message)
	}
	return line
}

// qualifier tells a decision that sends an intent again, or changes it, from a plain one.
func qualifier(closed *intent.Closing) string {
	switch {
	case closed.Retry:
		return " with a retry"
	case closed.Amended:
		return " with changed arguments"
	}
	return ""
}

// escape leaves Slack no way to read a mention or a link, or to end a code span.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "@", "@\u200b")

// quote shows text from an agent or a provider as code, on one line.
func quote(text string) string {
	runes := []rune(text)
	if len(runes) > maxQuoted {
		runes = append(runes[:maxQuoted], '…')
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return "`" + escape.Replace(string(runes)) + "`"
}
