// Package smtptool owns the SMTP kind of tool: it builds a mail from templates,
// and hands it to a server at most once.
package smtptool

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/mail"
	"net/textproto"
	"strconv"
	"sync/atomic"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/driver/transit"
	"github.com/semelhq/semel/tool"
)

// A Spec is an SMTP tool as it was declared.
type Spec struct {
	Server Server
	// Each of these gives one address or a list, and may be nil. From gives exactly one.
	From, To, Cc, Bcc, ReplyTo expr.Value
	Subject, Text, HTML        expr.Template
	// FixedFrom says that no agent chooses the sender.
	FixedFrom bool
	// Account, if named, stands in the digest for the user, the password and the certificate.
	Account string
	Reader  *reply.Reader
}

type driver struct{ Spec }

// New returns the driver of a tool. Each attempt has a connection of its own, so it needs no closing.
func New(spec Spec) tool.Driver { return &driver{spec} }

type attempt struct {
	driver *driver
	call   intent.Call
	letter *letter
	digest classifier.Digest
	spent  atomic.Bool
}

func (d *driver) Prepare(call intent.Call) (tool.Request, error) {
	l, err := d.compose(&expr.Vars{Call: call})
	if err != nil {
		return nil, err
	}
	return &attempt{driver: d, call: call, letter: l, digest: d.digest(l)}, nil
}

// RequestIdentity is equal for two calls only if the same mail would go to the same recipients. It leaves
// out the Message-ID, the login, and what ${…} brought into the texts. It is nil if the mail cannot be built.
func (d *driver) RequestIdentity(call intent.Call) []byte {
	vars := &expr.Vars{Call: call}
	l, err := d.compose(vars)
	if err != nil {
		return nil
	}
	texts, _, err := expr.List{publicText(d.Subject), publicText(d.Text), publicText(d.HTML)}.Eval(vars)
	if err != nil {
		return nil
	}
	parts := []any{texts}
	for _, addresses := range [][]*mail.Address{{l.from}, l.to, l.cc, l.bcc, l.replyTo} {
		var field []any
		for _, address := range addresses {
			field = append(field, address.Name, address.Address)
		}
		parts = append(parts, field)
	}
	return expr.Identity(parts...)
}

// publicText gives each part by itself, because markup around a value is not escaped and the value is.
func publicText(template expr.Template) expr.List {
	var parts expr.List
	for _, part := range template {
		if !part.Expanded {
			parts = append(parts, expr.AsText(expr.Template{part}))
		}
	}
	return parts
}

func (d *driver) Lookup(context.Context, intent.Call) tool.Answer {
	return tool.Answer{Detail: "a mail server cannot be asked what it has sent"}
}

// digest covers what the mail says and not its bytes, which hold a date and a random
// boundary. It is compared after upgrades, so what it covers, and in what order, must not change.
func (d *driver) digest(l *letter) classifier.Digest {
	hash := sha256.New()
	cover := func(parts ...string) {
		for _, part := range parts {
			hash.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
		}
	}
	cover(d.Server.Address, l.id, l.subject, l.text, l.html, d.Account)
	for _, addresses := range [][]*mail.Address{{l.from}, l.to, l.cc, l.bcc, l.replyTo} {
		cover(strconv.Itoa(len(addresses)))
		for _, address := range addresses {
			cover(address.Name, address.Address)
		}
	}
	if d.Account == "" {
		cover(d.Server.User, d.Server.Password)
		if config := d.Server.TLS; config != nil && len(config.Certificates) > 0 {
			cover(string(config.Certificates[0].Certificate[0]))
		}
	}
	return classifier.Digest(hash.Sum(nil))
}

func (a *attempt) Digest() classifier.Digest { return a.digest }

func (a *attempt) Send(ctx context.Context) tool.Reply {
	if a.spent.Swap(true) {
		return tool.Reply{Detail: "this attempt had been made already, and was not made again"}
	}
	s := &session{Server: &a.driver.Server}
	defer s.close()
	answer, err := s.deliver(ctx, a.letter)
	return a.judge(ctx, s, answer, err)
}

func (a *attempt) judge(ctx context.Context, s *session, answer *textproto.Error, err error) tool.Reply {
	reader := a.driver.Reader
	var own *stopError
	switch {
	case errors.As(err, &own):
		return tool.Reply{Verdict: own.verdict, NotSent: true, Detail: reader.Detail("not sent: " + own.why)}
	case err == nil, errors.As(err, &answer):
	case s.stage < ended:
		return tool.Reply{Verdict: classifier.Transient, NotSent: true, Detail: reader.Detail(fmt.Sprintf("not sent to %s, at %s: %s", s.Address, s.step, transit.Cause(ctx, err, "SMTP")))}
	default:
		return tool.Reply{Detail: reader.Detail(fmt.Sprintf("no reply from %s, which may have taken the mail: %s", s.Address, transit.Cause(ctx, err, "SMTP")))}
	}

	code, id := enhancedCode.FindString(answer.Msg), "<"+a.letter.id+">"
	response := &classifier.Response{Status: answer.Code, Body: expr.AppendJSON(nil, expr.Fields{
		{Name: "message_id", Value: id}, {Name: "code", Value: code}, {Name: "reply", Value: answer.Msg},
	})}
	byDefault := s.stage.verdict(answer, a.driver.FixedFrom)
	judged := reader.Reply(a.call, response, byDefault)
	if s.stage < ended {
		// A rule may choose among refusals, but cannot claim an effect that was never asked for.
		judged.NotSent = true
		if !judged.Verdict.Refusal() {
			judged = tool.Reply{Verdict: byDefault, NotSent: true, Status: answer.Code}
		}
	}
	switch {
	case judged.Verdict != classifier.Succeeded:
		judged.Code, judged.Detail = code, reader.Detail(fmt.Sprintf("status %d at %s: %s", answer.Code, s.step, answer.Msg))
	case reader.Reference == nil && !reader.Secrets.Holds(id):
		judged.Reference = id
	}
	return judged
}
