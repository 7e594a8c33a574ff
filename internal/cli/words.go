package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

// maxCell bounds free text in a list. The show commands print all of it.
const maxCell = 80

func stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format("2006-01-02 15:04:05 MST")
}

// relative says how far off a time is, in its largest unit.
func relative(at time.Time) string {
	span := time.Since(at).Abs()
	text := fmt.Sprintf("%.0fs", span.Seconds())
	switch {
	case span >= 48*time.Hour:
		text = fmt.Sprintf("%.0fd", span.Hours()/24)
	case span >= 90*time.Minute:
		text = fmt.Sprintf("%.0fh", span.Hours())
	case span >= 90*time.Second:
		text = fmt.Sprintf("%.0fm", span.Minutes())
	}
	if time.Until(at) > 0 {
		return "in " + text
	}
	return text + " ago"
}

func compact(raw json.RawMessage) string {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return string(raw)
	}
	return out.String()
}

// join puts a separator between those of parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// when is text, or nothing.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[\w./:@+-][\w./:@+~=-]*$`)

// shellWord quotes text for a command that a person will paste. An id is the agent's text, and must not run.
func shellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case terminal.Line(text) != text:
		quoted := strconv.QuoteToASCII(text)
		return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\x27`) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// command writes a command line that acts on an id, even one that looks like a flag.
func command(words, id, flags string) string {
	if strings.HasPrefix(id, "-") {
		return join(" ", "semel", words, flags, "--", shellWord(id))
	}
	return join(" ", "semel", words, shellWord(id), flags)
}

func styleState[T intent.State | intent.PlanState](state T) terminal.Styled {
	style := map[string]terminal.Style{
		"succeeded": terminal.Green, "failed": terminal.Red, "dead": terminal.Red,
		"unknown": terminal.Yellow, "held": terminal.Yellow, "stalled": terminal.Yellow,
	}[string(state)]
	return style.Of(string(state))
}

func due(c *intent.CaseRef) terminal.Styled {
	if c.Overdue {
		return terminal.Red.Of("overdue since " + relative(c.DueAt))
	}
	return terminal.Plain.Of("due " + relative(c.DueAt))
}

func waitingFor(c *intent.CaseRef) string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("the role %s: %s (%s), %s", c.Role, c.ID, c.Kind, due(c).Text)
}

func failure(f *intent.Failure) string {
	if f == nil {
		return ""
	}
	return fmt.Sprintf("%s: %s", f.Code, f.Message)
}

// mainDetail is the one thing most worth knowing about an intent, besides its state.
func mainDetail(v *intent.View) string {
	return join("; ", when(len(v.Amended) > 0, terminal.Cut("a person changed "+strings.Join(v.Amended, ", "), maxCell)), outcomeDetail(v))
}

func outcomeDetail(v *intent.View) string {
	switch {
	case v.Case != nil:
		return fmt.Sprintf("%swaits for %s: %s", when(v.Contradicted, "contradicted; "), v.Case.Role, v.Case.ID)
	case v.Contradicted:
		return "contradicted by later evidence"
	case v.SameAs != "" && len(v.Differs) > 0:
		return terminal.Cut(fmt.Sprintf("not done: differs from %s in %s", v.SameAs, strings.Join(v.Differs, ", ")), maxCell)
	case v.SameAs != "":
		return "same as " + v.SameAs
	case v.Error != nil:
		return terminal.Cut(failure(v.Error), maxCell)
	case v.Undone:
		return "undone"
	}
	return terminal.Cut(v.Reference, maxCell)
}
