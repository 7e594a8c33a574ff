package cli

import (
	"fmt"
	"regexp"
	"strings"
)

// maxWarningPlaces is how many places one line of `semel check` names.
const maxWarningPlaces = 8

// A warning's place is a tool, or else a line and a key of its file.
type warning struct{ file, place, text string }

var placedWarning = regexp.MustCompile(`^(.*?:)(\d+: .*?): (.*)$`)

// splitWarning takes apart a line of a configuration's warnings.
func splitWarning(line string) warning {
	if match := placedWarning.FindStringSubmatch(line); match != nil {
		return warning{match[1], match[2], match[3]}
	}
	return warning{text: line}
}

// groupWarnings gives one line for each text, with the places that have it.
func groupWarnings(warnings []warning) (lines []string) {
	var firsts []warning
	places := map[string][]string{}
	for _, w := range warnings {
		if places[w.text] == nil {
			firsts = append(firsts, w)
		}
		places[w.text] = append(places[w.text], w.place)
	}
	for _, first := range firsts {
		all := places[first.text]
		list := first.file + strings.Join(all[:min(len(all), maxWarningPlaces)], ", ")
		if more := len(all) - maxWarningPlaces; more > 0 {
			list += fmt.Sprintf(" and %d more (--json has all)", more)
		}
		lines = append(lines, join(": ", list, first.text))
	}
	return lines
}
