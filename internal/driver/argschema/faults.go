package argschema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	schemakind "github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	// maxDigits bounds a number's length and its exponent. The validator
	// multiplies numbers out, which for 1e999999999 would not end.
	maxDigits = 1000
	// maxFaults and maxFault bound what an agent is told.
	maxFaults = 5
	maxFault  = 250
)

var english = message.NewPrinter(language.English)

// oversizedNumber gives the least path of one, so that the answer is the same each time.
func oversizedNumber(value any) (path string, found bool) {
	switch v := value.(type) {
	case json.Number:
		exponent := 0
		if at := strings.IndexAny(string(v), "eE"); at >= 0 {
			exponent, _ = strconv.Atoi(string(v[at+1:])) // one that is out of range becomes the nearest that is not
		}
		return "", len(v) > maxDigits || exponent > maxDigits || exponent < -maxDigits
	case []any:
		for i, item := range v {
			if rest, found := oversizedNumber(item); found {
				return "." + strconv.Itoa(i) + rest, true
			}
		}
	case map[string]any:
		for name, member := range v {
			if rest, oversized := oversizedNumber(member); oversized && (!found || "."+name+rest < path) {
				path, found = "."+name+rest, true
			}
		}
	}
	return path, found
}

// describeFaults sorts them, since the validator meets them in the order of a map.
func describeFaults(root string, top *jsonschema.ValidationError) string {
	var leaves []*jsonschema.ValidationError
	var gather func(*jsonschema.ValidationError)
	gather = func(fault *jsonschema.ValidationError) {
		if len(fault.Causes) == 0 {
			explainTag(fault)
			leaves = append(leaves, fault)
		}
		for _, cause := range fault.Causes {
			gather(cause)
		}
	}
	gather(top)
	slices.SortStableFunc(leaves, func(a, b *jsonschema.ValidationError) int {
		return slices.Compare(a.InstanceLocation, b.InstanceLocation)
	})
	var lines []string
	for _, fault := range leaves[:min(len(leaves), maxFaults)] {
		if extra, ok := fault.ErrorKind.(*schemakind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		path := strings.Join(append([]string{root}, fault.InstanceLocation...), ".")
		lines = append(lines, cutText(path, maxFault/2)+": "+cutText(fault.ErrorKind.LocalizedString(english), maxFault))
	}
	lines = slices.Compact(lines)
	if len(leaves) > maxFaults {
		lines = append(lines, fmt.Sprintf("and %d more", len(leaves)-maxFaults))
	}
	return strings.Map(printable, strings.Join(lines, "; "))
}

func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func cutText(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
