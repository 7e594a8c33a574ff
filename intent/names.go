package intent

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	separator = "~"
	undoName  = "undo"
	// maxDerivedID fits PLAN~STEP~N~undo.
	maxDerivedID = 2*MaxName + 16
	maxAgent     = 100
)

// NoAgent stands in a NATS subject where a message belongs to no agent.
const NoAgent = "_"

func checkName(name string, most int) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("is blank; give it a value")
	case !utf8.ValidString(name):
		return errors.New("is not valid UTF-8")
	case utf8.RuneCountInString(name) > most:
		return fmt.Errorf("has more than %d characters; shorten it", most)
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("holds a control character; remove it")
	}
	return nil
}

// CheckID reports why nothing can have this id. It accepts the ids of steps and undos.
func CheckID(id string) error { return checkName(id, maxDerivedID) }

// CheckAgent reports why a name cannot be an agent's. The name is one token of a NATS subject.
func CheckAgent(name string) error {
	if err := checkName(name, maxAgent); err != nil {
		return fmt.Errorf("the agent's name %w", err)
	}
	if name == NoAgent || strings.ContainsAny(name, ".*>") || strings.ContainsFunc(name, unicode.IsSpace) {
		return fmt.Errorf(`%q cannot name an agent; use one word with no ".", "*" or ">", other than "_"`, name)
	}
	return nil
}

// StepID is the id of the intent that runs a plan's step. The first try is 1,
// and each resume makes another.
func StepID(plan, step string, try int) string {
	if try > 1 {
		step += separator + strconv.Itoa(try)
	}
	return plan + separator + step
}

// UndoID is the id of the intent that undoes another.
func UndoID(id string) string { return id + separator + undoName }

// Undoes returns the id of the intent that this one undoes, if it is an undo.
func Undoes(id string) (string, bool) { return strings.CutSuffix(id, separator+undoName) }

// Root is the id that an agent chose: the plan of a step, the original of an
// undo, or else id itself.
func Root(id string) string {
	root, _, _ := strings.Cut(id, separator)
	return root
}
