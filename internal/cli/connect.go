package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/driver/secret"
)

const defaultURL = "http://127.0.0.1:8470"

// A caller says which of the tokens of `semel dev` a command uses.
type caller bool

const (
	asAgent    caller = true
	asOperator caller = false
)

// A session is a command's link to an executor.
type session struct {
	*app
	api *apiclient.Client
	// base and bearer are the URL and the token in use, wherever they came from.
	base, bearer string
	// dev is set if the executor is that of `semel dev`.
	dev *devFile
}

// remote completes a command that talks to an executor.
func (a *app) remote(who caller, cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	cmd.Flags().StringVar(&a.url, "url", "", "the executor's `URL` (default: SEMEL_URL, or that of semel dev)")
	cmd.Flags().StringVar(&a.token, "token", "", "your `token` (default: SEMEL_TOKEN, or that of semel dev)")
	if cmd.ValidArgsFunction == nil && who == asOperator {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = a.connected(who, run)
	return cmd
}

// connected gives a command's work its session.
func (a *app) connected(who caller, run func(ctx context.Context, s *session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return usagef("an argument is empty; is a shell variable unset?")
		}
		s, err := a.connect(who)
		if err != nil {
			return err
		}
		defer s.api.Close()
		s.api.Retrying = func(cause error) { a.log.Linef("%s; trying again for up to %s", cause, s.api.RetryFor) }
		return s.advise(run(cmd.Context(), s, args))
	}
}

func (a *app) connect(who caller) (*session, error) {
	url := strings.TrimRight(strings.TrimSpace(cmp.Or(a.url, os.Getenv("SEMEL_URL"))), "/")
	token := strings.TrimSpace(cmp.Or(a.token, os.Getenv("SEMEL_TOKEN")))
	s := &session{app: a}
	if url == "" || token == "" {
		dev, err := findDevFile()
		if err != nil {
			return nil, err
		}
		// Its tokens go to its own URL, and to no other.
		if dev != nil && cmp.Or(url, dev.URL) == dev.URL {
			s.dev, url, token = dev, dev.URL, cmp.Or(token, dev.token(who))
		}
	}
	switch {
	case token == "" && url == "":
		return nil, errors.New("no executor is known here; start `semel dev`, or set SEMEL_URL and SEMEL_TOKEN")
	case token == "":
		return nil, errors.New("there is no token for that URL; set SEMEL_TOKEN, or give --token")
	}
	s.base, s.bearer = cmp.Or(url, defaultURL), token
	if err := secret.CheckServiceURL(s.base); err != nil {
		return nil, usagef("the executor's URL cannot be used; write it as http://HOST:8470, with no password or query")
	}
	var err error
	s.api, err = apiclient.New(s.base, s.bearer)
	if err != nil {
		return nil, usageError{err}
	}
	return s, nil
}

// advise adds the cure to an error of reaching the executor.
func (s *session) advise(err error) error {
	away, unknown := errors.Is(err, apiclient.ErrUnreachable), apiclient.Status(err) == http.StatusUnauthorized
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w; use a name that its certificate has, and trust its authority, on Linux by naming that PEM file in SSL_CERT_FILE", err)
	case s.dev != nil && (away || unknown && s.token == "" && os.Getenv("SEMEL_TOKEN") == ""):
		return fmt.Errorf("%w; the executor that wrote %s is not running; start `semel dev`", err, s.dev.path)
	case away:
		return fmt.Errorf("%w; check SEMEL_URL or --url, and that `semel serve` is running", err)
	case unknown:
		return fmt.Errorf("%w; check SEMEL_TOKEN or --token", err)
	}
	return err
}

// concernsOne reports whether an error is about one item alone, so that the rest may go on.
func concernsOne(err error) bool {
	status := apiclient.Status(err)
	return status/100 == 4 && status != http.StatusUnauthorized
}

// each does something for each id, and goes on past a refusal.
func (s *session) each(ids []string, do func(id string) error) error {
	code := exitDone
	for _, id := range ids {
		err := do(id)
		if concernsOne(err) {
			s.refused(id, err)
			code = exitError
		} else if err != nil {
			return err
		}
	}
	return code
}

func (s *session) refused(id string, err error) {
	if problem, ok := errors.AsType[*wire.Problem](err); ok && s.json {
		s.out.JSON(map[string]any{"id": id, "problem": problem})
	}
	s.log.Linef("semel: %s: %s", id, err)
}

// show prints an executor's answer as JSON, or else with forPeople. After an error it prints nothing.
func (s *session) show(answer any, err error, forPeople func()) error {
	switch {
	case err != nil:
	case s.json:
		s.out.JSON(answer)
	default:
		forPeople()
	}
	return err
}
