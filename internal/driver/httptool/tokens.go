package httptool

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/driver/transit"
)

// errAbandoned marks a fetch that ended with its attempt, and so says nothing to those who waited for it.
var errAbandoned = errors.New("no token came in time")

// tokens keeps the one token that an endpoint's attempts and lookups share.
type tokens struct {
	issuer  *issuer
	secrets *secret.Set
	cached  atomic.Pointer[token]
	flight  singleflight.Group
}

type token struct {
	value string
	// renewAt is zero if the issuer named no lifetime.
	renewAt time.Time
}

// newTokens is nil for an endpoint with no OAuth2.
func newTokens(e *Endpoint, secrets *secret.Set) *tokens {
	if e.OAuth2 == nil {
		return nil
	}
	return &tokens{issuer: newIssuer(e), secrets: secrets}
}

// A tokenUse is one request's use of a token.
type tokenUse struct {
	from  *tokens
	token *token
	// old says that the token was fetched before this request needed one.
	old bool
	// release ends the scrubbing that this request needs, however many tokens have come since.
	release func()
}

// authorize gives a message its token. An error wraps errNotSent or errRefused.
func (t *tokens) authorize(ctx context.Context, m *message) (tokenUse, error) {
	if t == nil {
		return tokenUse{release: func() {}}, nil
	}
	use := tokenUse{from: t, token: t.current()}
	use.old = use.token != nil
	if !use.old {
		var err error
		use.token, err = t.await(ctx)
		if err != nil {
			return use, err
		}
	}
	use.release = t.secrets.Hold(use.token.value)
	m.header[authorization] = []string{"Bearer " + use.token.value}
	return use, nil
}

// answered drops a token that was refused. It reports whether a new one may fare better.
func (use tokenUse) answered(status int) (tokenExpired bool) {
	if use.from == nil || status != http.StatusUnauthorized {
		return false
	}
	use.from.cached.CompareAndSwap(use.token, nil)
	return use.old
}

func (t *tokens) current() *token {
	if cached := t.cached.Load(); cached != nil && !transit.Passed(cached.renewAt) {
		return cached
	}
	return nil
}

func (t *tokens) await(ctx context.Context) (*token, error) {
	for transit.Over(ctx) == nil {
		select {
		case result := <-t.flight.DoChan("", func() (any, error) { return t.renew(ctx) }):
			if !errors.Is(result.Err, errAbandoned) {
				return result.Val.(*token), result.Err
			}
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("%w: no token from %s: %w", errNotSent, t.issuer.host, transit.Over(ctx))
}

func (t *tokens) renew(ctx context.Context) (*token, error) {
	if cached := t.current(); cached != nil {
		return cached, nil
	}
	fetched, err := t.issuer.fetch(ctx)
	switch {
	case err != nil && transit.Over(ctx) != nil:
		return nil, errAbandoned
	case err != nil:
		return nil, err
	}
	t.secrets.Rotate(t.issuer.Name, fetched.value)
	t.cached.Store(fetched)
	return fetched, nil
}
