package smtptool_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

const password = "open-sesame-123"

type delivery struct {
	from, user, data string
	to               []string
	secure           bool
}

// A postbox is a real SMTP server that keeps each mail that it is given whole.
type postbox struct {
	// at is called at each step, and "kept" comes after the effect. An error is the server's reply.
	at func(step string, c *smtp.Conn) error
	// security is "", "starttls" or "smtps".
	security string
	url, ca  string

	mu           sync.Mutex
	mails        []delivery
	begun, ended int
}

func (p *postbox) open(t *testing.T) *postbox {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	p.url = "smtp://" + listener.Addr().String()
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		v := &visit{box: p, conn: c}
		p.mu.Lock()
		p.begun++
		p.mu.Unlock()
		return v, v.at("hello")
	}))
	server.AllowInsecureAuth, server.ErrorLog, server.MaxLineLength = true, log.New(io.Discard, "", 0), 1000
	if p.security != "" {
		lender := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
		lender.Close()
		server.TLSConfig = &tls.Config{Certificates: lender.TLS.Certificates}
		p.ca = filepath.Join(t.TempDir(), "ca.pem")
		must.NoError(t, os.WriteFile(p.ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	}
	if p.security == "smtps" {
		p.url, listener = "smtps://"+listener.Addr().String(), tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _, _ = listener.Close(), server.Close() })
	return p
}

func (p *postbox) kept() []delivery {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.mails)
}

type visit struct {
	box  *postbox
	conn *smtp.Conn
	delivery
}

func (v *visit) at(step string) error {
	if v.box.at == nil {
		return nil
	}
	return v.box.at(step, v.conn)
}

func (v *visit) Reset()                   {}
func (v *visit) AuthMechanisms() []string { return []string{sasl.Plain} }

func (v *visit) Logout() error {
	v.box.mu.Lock()
	defer v.box.mu.Unlock()
	v.box.ended++
	return nil
}

func (v *visit) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, given string) error {
		if v.user = user; given != password {
			return &smtp.SMTPError{Code: 535, Message: "wrong password " + given}
		}
		return v.at("login")
	}), nil
}

func (v *visit) Mail(from string, _ *smtp.MailOptions) error {
	v.from = from
	return v.at("sender")
}

func (v *visit) Rcpt(to string, _ *smtp.RcptOptions) error {
	v.to = append(v.to, to)
	return v.at(to)
}

func (v *visit) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err == nil {
		err = v.at("dot")
	}
	if err != nil {
		return err
	}
	v.data = string(data)
	_, v.secure = v.conn.TLSConnectionState()
	v.box.mu.Lock()
	v.box.mails = append(v.box.mails, v.delivery)
	v.box.mu.Unlock()
	return v.at("kept")
}

// fields are those of a tool that takes everything from its arguments.
const fields = `from: "Help <help@example.com>", to: "{{ args.to }}", cc: "{{ args.?cc }}", bcc: "{{ args.?bcc }}", reply_to: "{{ args.?reply_to }}",
  subject: "{{ args.?subject }}", text: "{{ args.?text }}", html: "{{ args.?html }}"`

const (
	login  = ", user: semel, password: " + password
	toBoth = `{"to": ["ann@example.com", "bob@example.com"], "text": "hi"}`
)

// declare compiles a tool. More goes into its smtp section, and beside next to that.
func declare(t *testing.T, url, more string, beside ...string) tool.Driver {
	t.Helper()
	c, err := config.Parse("test.yaml", []byte(`tools: {mail: {smtp: {url: "`+url+`", `+fields+more+"}, "+strings.Join(beside, ", ")+"}}"))
	must.NoError(t, err)
	return c.Tools["mail"].Driver
}

func callWith(args string) intent.Call {
	return intent.Call{ID: "a", Key: "the-key", Args: intent.NewArgs([]byte(args))}
}

func prepare(t *testing.T, driver tool.Driver, args string) tool.Request {
	t.Helper()
	request, err := driver.Prepare(callWith(args))
	must.NoError(t, err)
	return request
}

func send(t *testing.T, driver tool.Driver, args string) tool.Reply {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return prepare(t, driver, args).Send(ctx)
}
