package sqltool

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// token matches the next piece of SQL. Of a comment or a dollar-quoted string it matches the opening.
var token = regexp.MustCompile(`(?s)^(?:\s+|--[^\n\r]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$[0-9]+|\$(?:[\pL_][\pL\pN_]*)?\$|[\pL_][\pL\pN_$]*|.)`)

// misplaced are the statements that cannot run inside Semel's transaction, or that would outlive it.
var misplaced = []string{"abort", "begin", "close", "commit", "copy", "discard", "end", "listen", "prepare", "release", "reset", "rollback", "savepoint", "set", "start", "vacuum"}

// CheckQuery finds, with no database, the mistakes that would fail every intent.
// Safety does not rest on it: the server refuses a second statement by itself.
func CheckQuery(query string, params int) error {
	tokens, err := tokenize(query)
	if err != nil {
		return err
	}
	for len(tokens) > 0 && tokens[len(tokens)-1] == ";" {
		tokens = tokens[:len(tokens)-1]
	}
	switch {
	case len(tokens) == 0:
		return errors.New("has no statement; give it one")
	case slices.Contains(tokens, ";"):
		return errors.New("has more than one statement; join them with WITH, or call a function")
	case slices.Contains(misplaced, strings.ToLower(tokens[0])):
		return fmt.Errorf("cannot be %s, since it runs in a transaction that Semel begins and ends; give the statement that makes the effect", strings.ToUpper(tokens[0]))
	}
	used := make([]bool, params)
	for _, t := range tokens {
		if n, err := strconv.Atoi(t[1:]); t[0] == '$' && err == nil {
			if n < 1 || n > params {
				return fmt.Errorf("uses %s, but params has %d; list an expression for each, as in params: [args.id]", t, params)
			}
			used[n-1] = true
		}
		if t == "{" || t[0] == '\'' && template.MatchString(t) {
			return errors.New("is never a template, so that no argument can change it; write $1 there, and list the value under params")
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return fmt.Errorf("does not use $%d; use it, or remove that item from params", i+1)
	}
	return nil
}

// template tells a hole from an array's literal, such as '{{1,2},{3,4}}'.
var template = regexp.MustCompile(`\{\{\s*(?:args\.|intent\.|key\s*\}\})`)

// tokenize leaves out spaces and comments.
func tokenize(rest string) (tokens []string, err error) {
	for rest != "" {
		t := token.FindString(rest)
		rest = rest[len(t):]
		closed := t != "'" && t != `"`
		switch {
		case t == "/*":
			rest, closed = afterComment(rest)
		case len(t) > 1 && t[0] == '$' && t[len(t)-1] == '$':
			_, rest, closed = strings.Cut(rest, t)
			tokens = append(tokens, "''")
		case strings.TrimSpace(t) != "" && !strings.HasPrefix(t, "--"):
			tokens = append(tokens, t)
		}
		if !closed {
			return nil, fmt.Errorf("has a %s that is never closed; close it", t)
		}
	}
	return tokens, nil
}

// afterComment skips the rest of a block comment, which may hold others.
func afterComment(rest string) (string, bool) {
	for depth := 1; depth > 0; {
		switch {
		case rest == "":
			return "", false
		case strings.HasPrefix(rest, "/*"):
			depth, rest = depth+1, rest[2:]
		case strings.HasPrefix(rest, "*/"):
			depth, rest = depth-1, rest[2:]
		default:
			rest = rest[1:]
		}
	}
	return rest, true
}
