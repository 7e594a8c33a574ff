package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/text/suggest"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps sums of durations far from overflow.
	maxDuration = 3650 * day
)

var leadingDays = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)d(.*)$`)

// text is the value with its ${…} expanded.
func (v value) text(byDefault string) string {
	if !v.given() {
		return byDefault
	}
	var text strings.Builder
	for _, part := range v.expand() {
		text.WriteString(part.Text)
	}
	return text.String()
}

// written is the value as the file has it. Messages quote this, and never what ${…} brought in.
func (v value) written() string {
	return strconv.Quote(cutText(quotedCredentials.ReplaceAllString(v.node.text, "://…@"), 80))
}

func cutText(text string, most int) string {
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most]) + "…"
	}
	return text
}

// name is a role, a group or the like.
func (v value) name(byDefault string) string {
	name := v.text(byDefault)
	if v.given() {
		v.checkName(name)
	}
	return name
}

func (v value) checkName(name string) {
	if err := catalog.CheckName(name); err != nil {
		v.fail("%v", err)
	}
}

func (v value) names() (names []string) {
	for _, item := range v.items() {
		names = append(names, item.required("give a name, or remove the item").name(""))
	}
	return names
}

// oneOf has the first choice as its default.
func (v value) oneOf(choices ...string) string {
	text := v.text(choices[0])
	if !slices.Contains(choices, text) {
		v.fail("cannot be %s; %s", v.written(), suggest.Hint(text, choices))
		return choices[0]
	}
	return text
}

func (v value) boolean(byDefault bool) bool {
	switch strings.ToLower(v.text(strconv.FormatBool(byDefault))) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	v.fail("must be true or false, not %s", v.written())
	return byDefault
}

func (v value) integer(byDefault, least, most int) int {
	if !v.given() {
		return byDefault
	}
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(v.text("")), ".0"))
	if err != nil || n < least || n > most {
		v.fail("must be a whole number from %d to %d, not %s", least, most, v.written())
		return byDefault
	}
	return n
}

func (v value) duration(byDefault, most time.Duration) time.Duration {
	if !v.given() {
		return byDefault
	}
	switch d, ok := ParseDuration(strings.TrimSpace(v.text(""))); {
	case !ok:
		v.fail("%s is not a duration; give a number and its unit, such as 500ms, 30s, 5m, 24h or 7d", v.written())
	case d <= 0:
		v.fail("must be longer than zero, not %s", v.written())
	case d > most:
		v.fail("must be at most %s, not %s", formatDuration(most), v.written())
	default:
		return d
	}
	return byDefault
}

// ParseDuration adds d, for 24 hours, to Go's units.
func ParseDuration(text string) (time.Duration, bool) {
	if rest, negative := strings.CutPrefix(text, "-"); negative && leadingDays.MatchString(rest) {
		return -1, true
	}
	match := leadingDays.FindStringSubmatch(text)
	if match == nil {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	days, _ := strconv.ParseFloat(match[1], 64)
	rest, err := time.ParseDuration("0s" + match[2])
	const tooLong = 2 * maxDuration
	return time.Duration(min(days*float64(day), float64(tooLong))) + min(rest, tooLong), err == nil
}

// formatDuration writes a duration as a person would.
func formatDuration(d time.Duration) string {
	if d > day && d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}
