package rules

import (
	"errors"
	"regexp"
	"strings"
)

var namespaceName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// CheckNamespace gives the cure for a name that cannot be a schema's, or begin subjects and the names of streams.
func CheckNamespace(name string) error {
	if !namespaceName.MatchString(name) || strings.HasPrefix(name, "pg_") {
		return errors.New("use up to 40 lower-case letters, digits and underscores, starting with a letter and not with pg_")
	}
	return nil
}
