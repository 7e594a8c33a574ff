package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/semelhq/semel/internal/driver/expr"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// expand resolves each ${…} in a scalar, keeping what the file says apart from what is
// brought in. That is never expanded again, nor read as YAML or as a template.
func (v value) expand() (parts []expr.Part) {
	if v.is(mapKind) || v.is(listKind) {
		v.fail("must be a single value, not a list or a mapping; if it is text, put quotes around it")
		v.node.reported = true
		return nil
	}
	if !v.given() {
		return nil
	}
	var written string
	for rest := v.node.text; rest != ""; {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			written += before
			break
		}
		if escaped, ok := strings.CutSuffix(before, "$"); ok {
			written, rest = written+escaped+"${", after
			continue
		}
		name, after, closed := strings.Cut(after, "}")
		if !closed {
			v.fail("a ${ has no } to close it; for the characters themselves write $${")
			return nil
		}
		text, err := v.resolve(name)
		if err != nil {
			// Not fail, which would hide a second missing variable in this value.
			v.problems = append(v.problems, v.say("%v", err))
			v.node.reported = true
		}
		v.addNamedSecret(name, text)
		written += before
		if written != "" {
			parts = append(parts, expr.Part{Text: written})
		}
		parts = append(parts, expr.Part{Text: text, Expanded: true})
		written, rest = "", after
	}
	if written != "" {
		parts = append(parts, expr.Part{Text: written})
	}
	return parts
}

func (v value) resolve(name string) (string, error) {
	if path, ok := strings.CutPrefix(name, "file:"); ok {
		text, err := v.fileText(path)
		if err != nil {
			return "", fmt.Errorf("${%s} cannot be read: %w", name, err)
		}
		return text, nil
	}
	if !variableName.MatchString(name) {
		return "", errors.New("${…} takes the name of an environment variable, or file:PATH, and no default; for the characters themselves write $${")
	}
	text, set := os.LookupEnv(name)
	if !set {
		return "", fmt.Errorf("the environment variable %s is not set; set it, or write the value here", name)
	}
	return text, nil
}

// credential is text that is a secret as a whole, however it got here.
func (v value) credential() string {
	text := v.text("")
	if v.given() && strings.TrimSpace(text) == "" {
		v.fail("is empty; give it a value")
	}
	if strings.Contains(text, standInPrefix) {
		v.standIns = append(v.standIns, v.say("is a stand-in from `semel check --expand`, which anybody could guess, so no executor takes it; put the secret back"))
	}
	v.secrets.Add(text)
	return text
}

// addExpandedSecrets makes secrets of what ${…} brings into a value.
func (v value) addExpandedSecrets() {
	for _, part := range v.expand() {
		if part.Expanded {
			v.secrets.Add(part.Text)
		}
	}
}
