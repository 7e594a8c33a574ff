package smtptool_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/driver/smtptool"
)

func TestVerdictAtEachStep(t *testing.T) {
	t.Parallel()
	const hangUp = 0
	for _, c := range []struct {
		step    string
		code    int
		verdict classifier.Verdict
		notSent bool
		mails   int
	}{
		{"hello", 421, classifier.Transient, true, 0},
		{"hello", 554, classifier.Fatal, true, 0},
		{"login", 535, classifier.Fatal, true, 0},
		{"login", 454, classifier.Transient, true, 0},
		{"login", hangUp, classifier.Transient, true, 0},
		{"sender", 530, classifier.Fatal, true, 0},
		{"sender", 553, classifier.Fatal, true, 0},
		{"sender", 451, classifier.Transient, true, 0},
		{"bob@example.com", 550, classifier.Semantic, true, 0},
		{"bob@example.com", 450, classifier.Transient, true, 0},
		{"bob@example.com", hangUp, classifier.Transient, true, 0},
		{"dot", 450, classifier.Transient, false, 0},
		{"dot", 452, classifier.Transient, false, 0},
		{"kept", 451, classifier.Unknown, false, 1},
		{"kept", 421, classifier.Unknown, false, 1},
		{"dot", 554, classifier.Semantic, false, 0},
		{"kept", hangUp, classifier.Unknown, false, 1},
	} {
		box := (&postbox{at: func(step string, conn *smtp.Conn) error {
			switch {
			case step != c.step:
				return nil
			case c.code == hangUp:
				return conn.Conn().Close()
			}
			return &smtp.SMTPError{Code: c.code, EnhancedCode: smtp.EnhancedCode{c.code / 100, 1, 1}, Message: "no"}
		}}).open(t)
		reply := send(t, declare(t, box.url, login), toBoth)
		if reply.Verdict != c.verdict || reply.NotSent != c.notSent || reply.Status != c.code || len(box.kept()) != c.mails || c.code != hangUp && !strings.HasSuffix(reply.Code, ".1.1") {
			t.Errorf("%d at %s: %d mails and %+v", c.code, c.step, len(box.kept()), reply)
		}
	}
}

func TestVerdictByWordsAndBySender(t *testing.T) {
	t.Parallel()
	const fixed, chosen = "help@example.com", "{{ args.from }}"
	for _, c := range []struct {
		from, step, reply string
		verdict           classifier.Verdict
	}{
		{chosen, "sender", "553 5.7.1 not yours", classifier.Semantic},
		{fixed, "ann@example.com", "553 5.7.1 <help@example.com>: Sender address rejected: not owned by user", classifier.Fatal},
		{chosen, "ann@example.com", "553 5.7.1 <help@example.com>: Sender address rejected: not owned by user", classifier.Semantic},
		{fixed, "ann@example.com", "550 5.1.8 no such domain", classifier.Fatal},
		{fixed, "ann@example.com", "450 4.1.8 <help@example.com>: Sender address rejected: Domain not found", classifier.Transient},
		{fixed, "ann@example.com", "450 4.4.2 lost the next hop", classifier.Transient},
		{fixed, "kept", "450 4.4.2 lost the next hop", classifier.Unknown},
	} {
		box := (&postbox{at: func(step string, _ *smtp.Conn) error {
			if step != c.step {
				return nil
			}
			code, _ := strconv.Atoi(c.reply[:3])
			return &smtp.SMTPError{Code: code, EnhancedCode: smtp.NoEnhancedCode, Message: c.reply[4:]}
		}}).open(t)
		text := fmt.Sprintf(`tools: {mail: {smtp: {url: %q, from: %q, to: ann@example.com, subject: S, text: T}}}`, box.url, c.from)
		driver := must.Get(config.Parse("test.yaml", []byte(text)))(t).Tools["mail"].Driver
		must.Equal(t, c.from+": "+c.reply, send(t, driver, `{"from": "help@example.com"}`).Verdict, c.verdict)
	}
}

func TestBrokenGoodbyeIsSuccess(t *testing.T) {
	t.Parallel()
	box := (&postbox{at: func(step string, conn *smtp.Conn) error {
		if step == "kept" {
			_, _ = conn.Conn().Write([]byte("250 queued\r\n421 going away\r\n"))
			return conn.Conn().Close()
		}
		return nil
	}}).open(t)
	reply := send(t, declare(t, box.url, ""), toBoth)
	must.Equal(t, "verdict", reply.Verdict, classifier.Succeeded)
	must.Equal(t, "result", string(reply.Result), `{"message_id":"<the-key@example.com>","code":"","reply":"queued"}`)
	must.Equal(t, "mails", len(box.kept()), 1)
}

func TestSilenceAfterTheDotIsUnknown(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	box := (&postbox{at: func(step string, _ *smtp.Conn) error {
		if step == "kept" {
			cancel()
			<-t.Context().Done()
		}
		return nil
	}}).open(t)
	must.Equal(t, "verdict", prepare(t, declare(t, box.url, ""), toBoth).Send(ctx).Verdict, classifier.Unknown)
	must.Equal(t, "mails", len(box.kept()), 1)
}

// thawed is the context of a process that was frozen: from some reading on its deadline has passed, but no timer has fired.
type thawed struct {
	context.Context
	readingsLeft *int
	mu           *sync.Mutex
}

func (c thawed) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if *c.readingsLeft--; *c.readingsLeft < 0 {
		return time.Now().Add(-time.Second), true
	}
	return time.Now().Add(time.Minute), true
}

func TestNoMailLeavesOnceTheDeadlineHasPassed(t *testing.T) {
	t.Parallel()
	box := new(postbox).open(t)
	driver, reachedTheText := declare(t, box.url, ""), false
	for readings := range 100 {
		reply := prepare(t, driver, toBoth).Send(thawed{t.Context(), &readings, new(sync.Mutex)})
		if reply.Verdict == classifier.Succeeded {
			break
		}
		reachedTheText = reachedTheText || reply.NotSent && strings.Contains(reply.Detail, "the mail's text: the timeout ran out")
	}
	teststack.Eventually(t, "every session to end", func() bool {
		box.mu.Lock()
		defer box.mu.Unlock()
		return box.ended == box.begun
	})
	must.Equal(t, "a deadline just before the dot", reachedTheText, true)
	must.Equal(t, "mails, of which only the last attempt's was in time", len(box.kept()), 1)
}

func TestRulesCannotClaimAMailThatWasNotSent(t *testing.T) {
	t.Parallel()
	box := (&postbox{at: func(step string, _ *smtp.Conn) error {
		if step == "bob@example.com" {
			return &smtp.SMTPError{Code: 552, EnhancedCode: smtp.EnhancedCode{5, 2, 2}, Message: "full"}
		}
		return nil
	}}).open(t)
	for verdict, want := range map[string]classifier.Verdict{"transient": classifier.Transient, "succeeded": classifier.Semantic} {
		reply := send(t, declare(t, box.url, "", `classify: {when: "response.body.code == '5.2.2'", verdict: `+verdict+"}"), toBoth)
		must.Equal(t, "verdict", reply.Verdict, want)
		must.Equal(t, "detail", reply.Detail, "status 552 at the recipient bob@example.com: 5.2.2 full")
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	for _, security := range []string{"starttls", "smtps"} {
		box := (&postbox{security: security}).open(t)
		if reply := send(t, declare(t, box.url, login), toBoth); !reply.NotSent || !strings.Contains(reply.Detail, "certificate was refused") {
			t.Errorf("%s with an unknown CA: %+v", security, reply)
		}
		must.Equal(t, security, send(t, declare(t, box.url, login+", tls: {ca: '"+box.ca+"'}"), toBoth).Verdict, classifier.Succeeded)
		if kept := box.kept(); len(kept) != 1 || !kept[0].secure || kept[0].user != "semel" {
			t.Errorf("%s: the server has %+v", security, kept)
		}
	}
	plain := new(postbox).open(t)
	must.Equal(t, "TLS asked for and not offered", send(t, declare(t, plain.url, ", tls: true"), toBoth).Verdict, classifier.Fatal)
	must.Equal(t, "mails", len(plain.kept()), 0)
	must.Equal(t, "TLS declined", send(t, declare(t, (&postbox{security: "starttls"}).open(t).url, ", tls: false"), toBoth).Verdict, classifier.Succeeded)
}

func TestPasswordIsWithheldWithoutTLS(t *testing.T) {
	t.Parallel()
	var logins atomic.Int32
	box := (&postbox{at: func(step string, _ *smtp.Conn) error {
		if step == "login" {
			logins.Add(1)
		}
		return nil
	}}).open(t)
	server, err := smtptool.ParseURL(strings.Replace(box.url, "//", "//semel:"+password+"@", 1))
	must.NoError(t, err)
	if err := smtptool.SignIn(t.Context(), server, false); err == nil || !strings.Contains(err.Error(), "withheld") {
		t.Errorf("got %v", err)
	}
	must.Equal(t, "logins from afar", logins.Load(), 0)
	must.NoError(t, smtptool.SignIn(t.Context(), server, true))
	must.Equal(t, "logins on loopback", logins.Load(), 1)
}

func TestPasswordRotates(t *testing.T) {
	t.Parallel()
	box, file := new(postbox).open(t), filepath.Join(t.TempDir(), "password")
	must.NoError(t, os.WriteFile(file, []byte("an-outdated-password\r\n"), 0o600))
	cfg := must.Get(config.Parse("test.yaml", []byte("tools: {mail: {smtp: {url: '"+box.url+"', from: a@b.example, to: c@d.example, subject: s, text: t, "+
		"user: semel, password: '${file:"+file+"}'}}}")))(t)
	driver := cfg.Tools["mail"].Driver
	if reply := send(t, driver, toBoth); reply.Verdict != classifier.Fatal || !strings.HasSuffix(reply.Detail, "wrong password [redacted]") {
		t.Errorf("got %+v", reply)
	}
	driver = must.Get(cfg.Rotate(map[string]string{file: password}))(t).Tools["mail"].Driver
	must.Equal(t, "the verdict with the new password", send(t, driver, toBoth).Verdict, classifier.Succeeded)
	must.Equal(t, "mails", len(box.kept()), 1)
}

func TestMailOffLoopbackNeedsTLSUnlessDeclined(t *testing.T) {
	t.Parallel()
	server := must.Get(smtptool.ParseURL(new(postbox).open(t).url))(t)
	if err := smtptool.SignIn(t.Context(), server, false); err == nil || !strings.Contains(err.Error(), "tls: false") {
		t.Errorf("got %v", err)
	}
	must.NoError(t, smtptool.SignIn(t.Context(), server, true))
	server.Plain = true
	must.NoError(t, smtptool.SignIn(t.Context(), server, false))
	server.User, server.Password = "semel", password
	if err := smtptool.SignIn(t.Context(), server, false); err == nil || !strings.Contains(err.Error(), "password was withheld") {
		t.Errorf("got %v", err)
	}
}
