package smtptool_test

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
)

func asJSON(args map[string]any) string {
	text, _ := json.Marshal(args)
	return string(text)
}

func parse(t *testing.T, d delivery) *mail.Message {
	t.Helper()
	m, err := mail.ReadMessage(strings.NewReader(d.data))
	must.NoError(t, err)
	return m
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	text, err := io.ReadAll(r)
	must.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestMailReachesItsRecipients(t *testing.T) {
	t.Parallel()
	box := new(postbox).open(t)
	request := prepare(t, declare(t, box.url, ""), `{"to": ["\"Öz, Ann\" <ann@example.com>", "bob@bücher.example"], "cc": "ann@example.com",
		"bcc": ["hidden@example.com"], "reply_to": "desk@example.com", "subject": "Hello", "text": "plain\n.\n", "html": "<p>é</p>"}`)
	reply := request.Send(t.Context())
	must.Equal(t, "verdict", reply.Verdict, classifier.Succeeded)
	must.Equal(t, "reference", reply.Reference, "<the-key@example.com>")
	must.Equal(t, "a second Send", request.Send(t.Context()).Verdict, classifier.Unknown)
	must.Equal(t, "mails", len(box.kept()), 1)

	kept := box.kept()[0]
	must.Equal(t, "envelope", fmt.Sprint(kept.from, kept.to), "help@example.com[ann@example.com bob@xn--bcher-kva.example hidden@example.com]")
	must.Equal(t, "bcc is shown", strings.Contains(kept.data, "hidden@"), false)
	m := parse(t, kept)
	to, err := m.Header.AddressList("To")
	must.NoError(t, err)
	must.Equal(t, "name", to[0].Name, "Öz, Ann")
	must.Equal(t, "headers", m.Header.Get("Message-ID")+m.Header.Get("Cc")+m.Header.Get("Reply-To"), "<the-key@example.com><ann@example.com><desk@example.com>")
	_, params, err := mime.ParseMediaType(m.Header.Get("Content-Type"))
	must.NoError(t, err)
	parts := multipart.NewReader(m.Body, params["boundary"])
	for _, want := range []string{"plain\n.\n", "<p>é</p>"} {
		part, err := parts.NextPart()
		must.NoError(t, err)
		must.Equal(t, "part", readAll(t, part), want)
	}
}

func TestAValueAmidHTMLStaysText(t *testing.T) {
	t.Parallel()
	for template, want := range map[string]string{
		`<p title='{{ args.v }}'>{{ args.v }}</p>`: `<p title='&lt;b&gt;&#39;&amp;'>&lt;b&gt;&#39;&amp;</p>`,
		` {{ args.v }}`:         ` <b>'&`,
		`{{ '<hr>' + args.v }}`: `<hr><b>'&`,
	} {
		box := new(postbox).open(t)
		c, err := config.Parse("test.yaml", fmt.Appendf(nil, `tools: {t: {smtp: {url: %q, from: a@example.com, to: b@example.com, subject: s, html: %q}}}`, box.url, template))
		must.NoError(t, err)
		must.Equal(t, "verdict", send(t, c.Tools["t"].Driver, `{"v": "<b>'&"}`).Verdict, classifier.Succeeded)
		must.Equal(t, template, readAll(t, quotedprintable.NewReader(parse(t, box.kept()[0]).Body)), want)
	}
}

func TestTextArrivesIntact(t *testing.T) {
	t.Parallel()
	box := new(postbox).open(t)
	driver := declare(t, box.url, "")
	for i, c := range []struct{ subject, text string }{
		{"Grüße aus 東京 🎉", "Ελληνικά\n🎉"},
		{"", ""},
		{" two  spaces\t", ".\n.\n..\n. \n.\nMAIL FROM:<x@example.com>\n."},
		{"=?utf-8?q?a=0D=0ABcc:_x?=", "trailing  \n=41 \x00\n\n"},
		{strings.Repeat("x", 1500), strings.Repeat("long", 5000)},
		{strings.Repeat("é🎉", 300), strings.Repeat("a", 75) + "." + strings.Repeat("b", 73)},
		{strings.Repeat("word ", 300) + "end", "{{ key }} ${HOME}"},
	} {
		if reply := send(t, driver, asJSON(map[string]any{"to": "ann@example.com", "subject": c.subject, "text": c.text})); reply.Verdict != classifier.Succeeded {
			t.Fatalf("mail %d: %+v", i, reply)
		}
		must.Equal(t, "mails", len(box.kept()), i+1)
		m := parse(t, box.kept()[i])
		subject, err := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
		must.NoError(t, err)
		must.Equal(t, "subject", subject, c.subject)
		must.Equal(t, "text", readAll(t, quotedprintable.NewReader(m.Body)), c.text)
	}
}

func TestArgumentsAddNoHeaderOrRecipient(t *testing.T) {
	t.Parallel()
	driver := declare(t, new(postbox).open(t).url, "")
	for _, c := range []struct {
		field string
		value any
		want  string
	}{
		{"subject", "Hi\r\nBcc: eve@example.com", "line break"},
		{"subject", "Hi\nthere", "line break"},
		{"subject", strings.Repeat("x", 2001), "shorten"},
		{"to", "ann@example.com\r\nRCPT TO:<eve@example.com>", "line break"},
		{"to", "=?utf-8?q?a=0D=0Ab?= <ann@example.com>", "line break"},
		{"to", "ann@example.com, eve@example.com", "more than one"},
		{"cc", "ann@example.com;eve@example.com", "more than one"},
		{"bcc", []any{"all: ann@example.com, eve@example.com;"}, "more than one"},
		{"reply_to", `"ann@example.com" <eve@example.com>`, "more than one"},
		{"to", "eve@example.com (ann@example.com)", "more than one"},
		{"to", "eve%other.example@example.com", "route"},
		{"to", `"a> NOTIFY=NEVER"@example.com`, "quotes"},
		{"to", "ann", "not an address"},
		{"to", 7, "must be a string"},
		{"to", []any{}, "between 1 and 100"},
		{"cc", strings.Fields(strings.Repeat("a@example.com ", 100)), "between 1 and 100"},
		{"text", strings.Repeat("x", 8<<20+1), "send less"},
	} {
		args := map[string]any{"to": "ann@example.com"}
		args[c.field] = c.value
		if _, err := driver.Prepare(callWith(asJSON(args))); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.field) {
			t.Errorf("%s = %.80v: got %v, want an error with %q", c.field, c.value, err, c.want)
		}
	}
	prepare(t, driver, `{"to": "\"ann@example.com\" <ann@example.com>", "cc": "", "bcc": null}`)
}

func TestDigest(t *testing.T) {
	t.Parallel()
	const args, other = `{"to": "a@example.com", "text": "t", "html": "h"}`, ", user: semel, password: another-password"
	url := new(postbox).open(t).url
	digest := func(more, args string, beside ...string) classifier.Digest {
		return prepare(t, declare(t, url, more, beside...), args).Digest()
	}
	first := digest(login, args)
	must.Equal(t, "the same mail", digest(login, args), first)
	must.Equal(t, "another password", digest(other, args) == first, false)
	must.Equal(t, "another text", digest(login, strings.Replace(args, `"t"`, `"u"`, 1)) == first, false)
	must.Equal(t, "another field", digest(login, strings.Replace(args, `"to"`, `"to": [], "cc"`, 1)) == first, false)
	must.Equal(t, "another password of one account", digest(other, args, "account: a"), digest(login, args, "account: a"))
}

func TestRequestIdentityIsTheMailAndItsRecipients(t *testing.T) {
	t.Parallel()
	identity := func(more, args string) string {
		driver, has := declare(t, "smtp://127.0.0.1:1", more).(interface{ RequestIdentity(intent.Call) []byte })
		must.Equal(t, "it has the method", has, true)
		return string(driver.RequestIdentity(callWith(args)))
	}
	const to = `{"to": "ann@example.com", `
	first := identity("", to+`"text": "hi"}`)
	must.Equal(t, "with an unused argument and a login", identity(login, to+`"text": "hi", "toolCallId": "7"}`), first)
	must.Equal(t, "of a mail that cannot be built", identity("", `{"to": "nobody"}`), "")
	seen := map[string]bool{"": true, first: true}
	for _, args := range []string{
		`{"to": "bob@example.com", "text": "hi"}`, to + `"text": "ho"}`, to + `"html": "hi"}`, to + `"subject": "h", "text": "i"}`,
		to + `"text": "hi", "cc": "bob@example.com"}`, to + `"text": "hi", "bcc": "bob@example.com"}`, to + `"text": "hi", "reply_to": "bob@example.com"}`,
	} {
		got := identity("", args)
		must.Equal(t, args+" is like another", seen[got], false)
		seen[got] = true
	}
}

func TestRequestIdentityOutlastsASecret(t *testing.T) {
	identity := func(token string) string {
		t.Setenv("TOKEN", token)
		const text = `tools: {mail: {smtp: {url: "smtp://127.0.0.1:1", from: a@example.com, to: b@example.com, subject: s, text: "{{ args.text }} ${TOKEN}"}}}`
		driver, _ := must.Get(config.Parse("test.yaml", []byte(text)))(t).Tools["mail"].Driver.(interface{ RequestIdentity(intent.Call) []byte })
		return string(driver.RequestIdentity(callWith(toBoth)))
	}
	must.Contain(t, identity("first"), `"hi"`)
	must.Equal(t, "after a rotation", identity("second"), identity("first"))
}
