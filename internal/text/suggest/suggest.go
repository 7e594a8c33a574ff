// Package suggest finds the word that a misspelled one was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// maxWord bounds the work, which is the product of two lengths.
const maxWord = 200

// Closest returns the choice nearest to word, or "" if none is near.
func Closest(word string, choices []string) string {
	if len(word) > maxWord {
		return ""
	}
	typed := fold(word)
	best, least := "", max(1, len(typed)/3)+1
	for _, choice := range choices {
		if d := distance(typed, fold(choice)); d < least {
			best, least = choice, d
		}
	}
	return best
}

// Hint is the end of an error message: the choice that was meant, or else all of them.
func Hint(word string, choices []string) string {
	if meant := Closest(word, choices); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "use one of: " + strings.Join(choices, ", ")
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(word string) []rune { return []rune(separators.Replace(strings.ToLower(word))) }

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			substitute := last[j]
			if a[i] != b[j] {
				substitute++
			}
			row[j+1] = min(substitute, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
