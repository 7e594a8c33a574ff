package smtptool

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/wneessen/go-mail/smtp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/transit"
)

// quitWithin bounds the goodbye, which changes no verdict.
const quitWithin = time.Second

// A session is one attempt's talk with a server.
type session struct {
	*Server
	stage stage
	// step names what is being said, for a failure's detail.
	step   string
	socket *socket
	client *smtp.Client
	// canQuit says that the server is waiting for a command. In the middle of a
	// mail, any command would have the library write the final dot first.
	canQuit bool
}

// A stopError is Semel's own reason not to go on with this server.
type stopError struct {
	verdict classifier.Verdict
	why     string
}

func (e *stopError) Error() string { return e.why }

// deliver returns the server's acceptance of the mail. Its refusal, at any step, is a [textproto.Error].
func (s *session) deliver(ctx context.Context, l *letter) (*textproto.Error, error) {
	data, err := l.render()
	if err != nil {
		return nil, &stopError{classifier.Semantic, "the mail could not be written: " + err.Error()}
	}
	s.step = "connecting"
	if err := transit.Over(ctx); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return nil, err
	}
	s.socket = newSocket(ctx, conn)
	if err := s.signIn(); err != nil {
		return nil, err
	}
	if err := s.address(l); err != nil {
		var refusal *textproto.Error
		s.canQuit = errors.As(err, &refusal)
		return nil, err
	}
	return s.transmit(ctx, data)
}

func (s *session) signIn() (err error) {
	var conn net.Conn = s.socket
	if s.Implicit {
		conn = tls.Client(conn, s.secure())
	}
	s.step = "the greeting"
	s.client, err = smtp.NewClient(conn, s.host())
	if err != nil {
		return err
	}
	s.step = "EHLO"
	if err := s.client.Hello(s.socket.ownName()); err != nil {
		return err
	}
	offered, _ := s.client.Extension("STARTTLS")
	switch {
	case s.Implicit:
	case offered && !s.Plain:
		s.step = "STARTTLS"
		if err := s.client.StartTLS(s.secure()); err != nil {
			return err
		}
	case s.TLS != nil:
		return &stopError{classifier.Fatal, s.Address + " does not offer STARTTLS, which the tool's tls asks for; check the port, or use smtps://"}
	case s.User != "" && !s.socket.loopback():
		return &stopError{classifier.Fatal, "the connection to " + s.Address + " has no TLS, so the password was withheld; use a port with STARTTLS, or smtps://"}
	case !s.Plain && !s.socket.loopback():
		return &stopError{classifier.Fatal, s.Address + " does not offer STARTTLS, so the mail was withheld; use a port with STARTTLS, or smtps://, or set tls: false to send it in the clear"}
	}
	if s.User == "" {
		return nil
	}
	// The library is told to allow plain text, since it judges by the host's name what was judged above by its address.
	s.step = "the login"
	_, mechanisms := s.client.Extension("AUTH")
	switch known := strings.Fields(strings.ToUpper(mechanisms)); {
	case slices.Contains(known, "PLAIN"):
		return s.client.Auth(smtp.PlainAuth("", s.User, s.Password, s.host(), true))
	case slices.Contains(known, "LOGIN"):
		return s.client.Auth(smtp.LoginAuth(s.User, s.Password, s.host(), true))
	}
	return &stopError{classifier.Fatal, s.Address + " offers neither AUTH PLAIN nor AUTH LOGIN; check the port, or remove user and password"}
}

// address stops at the first refused recipient, so that a mail goes to all or to none.
func (s *session) address(l *letter) error {
	international := l.international()
	if offered, _ := s.client.Extension("SMTPUTF8"); international && !offered {
		return &stopError{classifier.Semantic, s.Address + " does not offer SMTPUTF8, so an address must be ASCII before its @"}
	}
	s.client.SkipSMTPUTF8(!international)
	s.stage, s.step = namingSender, "the sender "+l.from.Address
	if err := s.client.Mail("<" + l.from.Address + ">"); err != nil {
		return err
	}
	s.stage = offering
	for _, recipient := range l.recipients() {
		s.step = "the recipient " + recipient
		if err := s.client.Rcpt("<" + recipient + ">"); err != nil {
			return err
		}
	}
	s.step = "DATA"
	// Not Cmd, which takes a turn among the replies that QUIT would then wait for.
	err := s.client.Text.PrintfLine("DATA")
	if err == nil {
		_, _, err = s.client.Text.ReadResponse(354)
	}
	return err
}

// transmit writes the final dot by itself, after all else has left. A server
// discards a mail whose connection ends without one.
func (s *session) transmit(ctx context.Context, data []byte) (*textproto.Error, error) {
	s.step = "the mail's text"
	text := s.client.Text
	body := text.DotWriter()
	if _, err := body.Write(data); err != nil {
		return nil, err
	}
	if err := text.W.Flush(); err != nil {
		return nil, err
	}
	if text.R.Buffered() > 0 { // it would be taken for the answer to the dot
		return nil, textproto.ProtocolError("a reply came out of turn")
	}
	if err := transit.Over(ctx); err != nil {
		return nil, err
	}
	s.stage, s.step = ended, "the end of the mail"
	if err := body.Close(); err != nil {
		return nil, err
	}
	code, words, err := text.ReadResponse(0)
	s.canQuit = err == nil
	return &textproto.Error{Code: code, Msg: words}, err
}

func (s *session) close() {
	if s.socket == nil {
		return
	}
	if s.canQuit && s.socket.SetDeadline(time.Now().Add(quitWithin)) == nil {
		_ = s.client.Quit()
	}
	_ = s.socket.Close()
}
