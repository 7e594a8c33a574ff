package smtptool

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"html"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	gomail "github.com/wneessen/go-mail"

	"github.com/semelhq/semel/internal/driver/expr"
)

const (
	maxSubject = 2000
	// maxBody bounds the text and the HTML together.
	maxBody = 8 << 20
)

// plainSubject matches what survives folding: short words of printable ASCII, with one space between.
var plainSubject = regexp.MustCompile(`^[!-~]{1,60}( [!-~]{1,60})*$`)

// A letter is a mail with its templates filled.
type letter struct {
	// id is the Message-ID, without its angle brackets.
	id                   string
	from                 *mail.Address
	to, cc, bcc, replyTo []*mail.Address
	subject, text, html  string
}

func (s *Spec) compose(vars *expr.Vars) (_ *letter, err error) {
	l := &letter{}
	var from []*mail.Address
	for _, field := range []struct {
		name  string
		value expr.Value
		into  *[]*mail.Address
	}{{"from", s.From, &from}, {"to", s.To, &l.to}, {"cc", s.Cc, &l.cc}, {"bcc", s.Bcc, &l.bcc}, {"reply_to", s.ReplyTo, &l.replyTo}} {
		*field.into, err = addresses(field.value, vars)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", field.name, err)
		}
	}
	for _, field := range []struct {
		name string
		fill func(*expr.Vars) (string, bool, error)
		into *string
	}{{"subject", s.Subject.Text, &l.subject}, {"text", s.Text.Text, &l.text}, {"html", s.fillHTML, &l.html}} {
		*field.into, _, err = field.fill(vars)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", field.name, err)
		}
	}
	switch recipients := len(l.to) + len(l.cc) + len(l.bcc); {
	case len(from) != 1:
		return nil, errors.New("in from, there must be exactly one address")
	case recipients == 0 || recipients > maxAddresses:
		return nil, fmt.Errorf("to, cc and bcc must come to between 1 and %d addresses, not %d", maxAddresses, recipients)
	case breaksLine(l.subject):
		return nil, fmt.Errorf("in subject, %w", errLineBreak)
	case len(l.subject) > maxSubject:
		return nil, fmt.Errorf("in subject, there are more than %d bytes; shorten it", maxSubject)
	case len(l.text)+len(l.html) > maxBody:
		return nil, fmt.Errorf("text and html come to more than %d MiB; send less", maxBody>>20)
	}
	_, domain, _ := strings.Cut(from[0].Address, "@")
	l.from, l.id = from[0], vars.Call.Key+"@"+domain
	return l, nil
}

// fillHTML keeps a value that stands amid markup from adding any. A hole with only space around it is the markup.
func (s *Spec) fillHTML(vars *expr.Vars) (string, bool, error) {
	filled := 0
	for _, part := range s.HTML {
		if part.Hole != nil || strings.TrimSpace(part.Text) != "" {
			filled++
		}
	}
	if filled <= 1 {
		return s.HTML.Text(vars)
	}
	return s.HTML.Escaped(vars, html.EscapeString)
}

// recipients names each mailbox once.
func (l *letter) recipients() (all []string) {
	for _, address := range slices.Concat(l.to, l.cc, l.bcc) {
		if !slices.Contains(all, address.Address) {
			all = append(all, address.Address)
		}
	}
	return all
}

// international reports whether an address has a character that only SMTPUTF8 can carry.
func (l *letter) international() bool {
	return slices.ContainsFunc(slices.Concat([]*mail.Address{l.from}, l.to, l.cc, l.bcc, l.replyTo), func(a *mail.Address) bool {
		return utf8.RuneCountInString(a.Address) != len(a.Address)
	})
}

// render gives the mail's bytes, ending in a line break. Bcc is in the envelope alone.
func (l *letter) render() ([]byte, error) {
	m := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	m.SetMessageIDWithValue(l.id)
	m.Subject(encodeSubject(l.subject))
	for header, addresses := range map[gomail.AddrHeader][]*mail.Address{
		gomail.HeaderFrom: {l.from}, gomail.HeaderTo: l.to, gomail.HeaderCc: l.cc, gomail.HeaderReplyTo: l.replyTo,
	} {
		if len(addresses) > 0 {
			m.SetAddrHeaderFromMailAddress(header, addresses...)
		}
	}
	switch {
	case l.html == "":
		m.SetBodyString(gomail.TypeTextPlain, l.text)
	case l.text == "":
		m.SetBodyString(gomail.TypeTextHTML, l.html)
	default:
		m.SetBodyString(gomail.TypeTextPlain, l.text)
		m.AddAlternativeString(gomail.TypeTextHTML, l.html)
	}
	var out bytes.Buffer
	_, err := m.WriteTo(&out)
	if !bytes.HasSuffix(out.Bytes(), []byte("\r\n")) {
		out.WriteString("=\r\n") // a soft break, which adds nothing to the text
	}
	return out.Bytes(), err
}

// encodeSubject also encodes the ASCII that package mime leaves alone but a reader
// would change: a word too long to fold, a run of spaces, and what looks encoded already.
func encodeSubject(subject string) string {
	if plainSubject.MatchString(subject) && !strings.Contains(subject, "=?") {
		return subject
	}
	const perWord = 36 // bytes, so that the first word fits beside the header's name
	var words []string
	for subject != "" {
		end := min(len(subject), perWord)
		for end < len(subject) && end > perWord-utf8.UTFMax && !utf8.RuneStart(subject[end]) {
			end--
		}
		words = append(words, "=?UTF-8?B?"+base64.StdEncoding.EncodeToString([]byte(subject[:end]))+"?=")
		subject = subject[end:]
	}
	return strings.Join(words, " ")
}
