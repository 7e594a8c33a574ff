package outbox

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// HeaderTruncated marks a message whose body was cut to fit the server's
// max_payload. Its value is the body's original size in bytes.
const HeaderTruncated = "Semel-Truncated"

// longestSubject keeps a publish within the server's line of 4,096 bytes, past
// which it closes the connection on everyone who shares it.
const longestSubject = 3072

// checkPublishable reports why no server would ever take the message.
func checkPublishable(m *Message) error {
	if len(m.Subject) > longestSubject {
		return fmt.Errorf("the subject %.80q is longer than %d bytes; shorten it", m.Subject, longestSubject)
	}
	for token := range strings.SplitSeq(m.Subject, ".") {
		if token == "" || token == "*" || token == ">" || !utf8.ValidString(token) ||
			strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' }) {
			return fmt.Errorf("%.80q is not a subject to publish to; join words with dots, with no space or wildcard", m.Subject)
		}
	}
	for name := range m.Header {
		if name == "" || strings.ContainsFunc(name, notInName) {
			return fmt.Errorf("%.80q cannot name a header; use ASCII letters, digits and hyphens", name)
		}
	}
	return nil
}

func notInName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// publishable returns the message as NATS takes it, in no more than maxPayload bytes.
func publishable(m *Message, maxPayload int) (*nats.Msg, error) {
	if err := checkPublishable(m); err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: m.Subject, Data: m.Body, Header: make(nats.Header, len(m.Header)+1)}
	for name, value := range m.Header {
		msg.Header.Set(name, oneLine(value))
	}
	msg.Header.Set(jetstream.MsgIDHeader, m.ID.String())

	excess := func() int { return msg.Size() - len(msg.Subject) - maxPayload }
	if excess() <= 0 {
		return msg, nil
	}
	msg.Header.Set(HeaderTruncated, strconv.Itoa(len(m.Body)))
	keep := len(m.Body) - excess()
	if keep < 0 {
		return nil, errors.New("the header alone is larger than the server's max_payload; move it into the body")
	}
	msg.Data = m.Body[:keep]
	return msg, nil
}

// oneLine keeps a value from starting another header, or steering a terminal.
func oneLine(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, value)
}
