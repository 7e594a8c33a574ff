package proxy

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// inert matches the parts of SQL in which a semicolon or a keyword means
// nothing: strings, quoted names, comments and dollar-quoted bodies.
var inert = regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(?:[A-Za-z_]\w*)?\$.*?\$(?:[A-Za-z_]\w*)?\$`)

type statementKind int

const (
	other statementKind = iota
	begins
	commits
	rollsBack
)

// A statement is one piece of SQL as the client sent it. In the simple
// protocol it may hold several commands.
type statement struct {
	text  []byte
	kinds []statementKind
}

// A commit is a COMMIT that a client is about to send.
type commit struct {
	at   position
	sent []byte // the statements and parameters of its transaction
}

// A transactionReader follows a client's messages to find its COMMITs.
type transactionReader struct {
	prepared map[string]statement
	portals  map[string]statement // with their parameters added to the text
	at       position
	open     bool // between BEGIN and its end
	sent     []byte
}

func newTransactionReader() *transactionReader {
	return &transactionReader{prepared: map[string]statement{}, portals: map[string]statement{}, at: position{round: 1}}
}

// read takes the client's next message, and returns the COMMITs that it runs.
func (r *transactionReader) read(kind byte, body []byte) []commit {
	first, rest, _ := bytes.Cut(body, []byte{0})
	second, rest, _ := bytes.Cut(rest, []byte{0})
	switch kind {
	case 'P': // Parse: name, SQL
		r.prepared[string(first)] = parseStatement(second)
	case 'B': // Bind: portal, name, parameters
		prepared := r.prepared[string(second)]
		r.portals[string(first)] = statement{slices.Concat(prepared.text, rest), prepared.kinds}
	case 'E': // Execute: portal
		return r.run(r.portals[string(first)])
	case 'd': // CopyData
		r.sent = append(r.sent, body...)
	case 'Q': // Query: SQL
		defer r.endRound()
		return r.run(parseStatement(first))
	case 'S', 'F': // Sync, FunctionCall
		r.endRound()
	}
	return nil
}

func (r *transactionReader) run(s statement) []commit {
	var found []commit
	r.sent = append(r.sent, s.text...)
	for i, kind := range s.kinds {
		if kind == commits {
			found = append(found, commit{r.at, r.sent})
			r.at.commit++
		}
		switch kind {
		case begins:
			r.open = true
		case commits, rollsBack:
			r.open, r.sent = false, nil
			if i < len(s.kinds)-1 {
				r.sent = slices.Clone(s.text) // the next transaction is in this text too
			}
		case other:
		}
	}
	return found
}

func (r *transactionReader) endRound() {
	r.at = position{round: r.at.round + 1}
	if !r.open {
		r.sent = nil
	}
}

func parseStatement(sql []byte) statement {
	s := statement{text: sql}
	for command := range strings.SplitSeq(strings.ToLower(string(inert.ReplaceAll(sql, []byte(" ")))), ";") {
		if words := strings.Fields(command); len(words) > 0 {
			s.kinds = append(s.kinds, kindOf(words))
		}
	}
	return s
}

func kindOf(words []string) statementKind {
	switch words[0] {
	case "begin", "start":
		return begins
	case "commit", "end":
		return commits
	case "rollback", "abort":
		if !slices.Contains(words, "to") { // a savepoint
			return rollsBack
		}
	}
	return other
}
