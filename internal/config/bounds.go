package config

import "fmt"

// CheckBounds reports why a text is too large or too deep to be a configuration. It expands no ${…}.
func CheckBounds(text []byte) error {
	if len(text) > maxFile.MiB<<20 {
		return fmt.Errorf("a configuration has at most %d MiB", maxFile.MiB)
	}
	l := &loader{}
	if l.parse(text) == nil {
		return fmt.Errorf("a configuration has at most %d values and %d levels", maxNodes, maxDepth)
	}
	return nil
}
