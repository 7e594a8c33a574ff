package httptool

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/semelhq/semel/internal/driver/reply"
)

// renewEarly keeps a token from expiring on its way. One with a short life is renewed halfway through it.
const renewEarly = 30 * time.Second

// OAuth2 is a client's credentials, which are exchanged for bearer tokens.
type OAuth2 struct {
	// Name is where these were declared. The newest tokens are scrubbed for each name.
	Name                             string
	TokenURL, ClientID, ClientSecret string
	Scopes                           []string
	// Params are further fields of the request for a token.
	Params url.Values
	// TLS is nil if the endpoint's own serves for TokenURL too.
	TLS *tls.Config
}

// An issuer asks for tokens, one at a time.
type issuer struct {
	*OAuth2
	host   string
	client *http.Client
	// styles are the ways to present the secret, with the one that last worked first.
	styles []oauth2.AuthStyle
}

func newIssuer(e *Endpoint) *issuer {
	i := &issuer{OAuth2: e.OAuth2, styles: []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}}
	if parsed, err := url.Parse(i.TokenURL); err == nil {
		i.host = parsed.Host
	}
	i.client = &http.Client{
		Transport: &http.Transport{
			TLSClientConfig:        cmp.Or(i.TLS, e.TLS).Clone(),
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxResponseHeader,
		},
		// A redirect would carry the secret to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return i
}

// fetch tries the second style only after a refusal. The library's own search does so
// after any failure, and would then report an outage as refused credentials.
func (i *issuer) fetch(ctx context.Context) (*token, error) {
	var refusal error
	for n, style := range i.styles {
		config := clientcredentials.Config{
			TokenURL: i.TokenURL, ClientID: i.ClientID, ClientSecret: i.ClientSecret,
			Scopes: i.Scopes, EndpointParams: i.Params, AuthStyle: style,
		}
		issued, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, i.client))
		if err == nil {
			i.styles[0], i.styles[n] = i.styles[n], i.styles[0]
			return i.accept(issued)
		}
		err = i.explain(ctx, err)
		if !errors.Is(err, errRefused) {
			return nil, err
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

func (i *issuer) accept(issued *oauth2.Token) (*token, error) {
	if len(issued.AccessToken) > maxHeader || !httpguts.ValidHeaderFieldValue(issued.AccessToken) {
		return nil, fmt.Errorf("%w: the token from %s does not fit in a header", errNotSent, i.host)
	}
	t := &token{value: issued.AccessToken}
	if !issued.Expiry.IsZero() {
		t.renewAt = issued.Expiry.Add(-min(renewEarly, time.Until(issued.Expiry)/2))
	}
	return t, nil
}

// explain uses its own words, since the library's quote the URL and the whole response.
func (i *issuer) explain(ctx context.Context, err error) error {
	var (
		answer      *oauth2.RetrieveError
		transport   *url.Error
		certificate *tls.CertificateVerificationError
	)
	why := "its answer held none; check token_url"
	switch refusal := certificateRefusal(err, i.host); {
	case refusal != nil:
		return refusal
	case errors.As(err, &answer):
		why = strings.TrimSpace(fmt.Sprintf("status %d %s %s", answer.Response.StatusCode, answer.ErrorCode, answer.ErrorDescription))
		response := reply.FromHTTP(answer.Response, nil, false, 0)
		if refuses(answer) && !response.RateLimited() {
			return fmt.Errorf("%w: %s gave no token (%s); check client_id, client_secret and scopes", errRefused, i.host, why)
		}
		return &issuerBusyError{fmt.Errorf("%w: no token from %s: %s", errNotSent, i.host, why), response.RetryAfter(time.Now())}
	case errors.As(err, &certificate):
		why = "its certificate was refused: " + certificate.Err.Error() + "; name its CA in oauth2.tls, or give oauth2.tls as {} for the system's"
	case errors.As(err, &transport):
		why = cause(ctx, err)
	}
	return fmt.Errorf("%w: no token from %s: %s", errNotSent, i.host, why)
}

// An issuerBusyError is an issuer's answer that it has no token for now.
type issuerBusyError struct {
	error
	retryAfter time.Duration
}

func (e *issuerBusyError) Unwrap() error { return e.error }

// retryAfterOf is how long an issuer asked to be left alone, or 0.
func retryAfterOf(err error) time.Duration {
	if busy, ok := errors.AsType[*issuerBusyError](err); ok {
		return busy.retryAfter
	}
	return 0
}

func refuses(answer *oauth2.RetrieveError) bool {
	// Some issuers put their error in a 200.
	statuses := []int{http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}
	passing := []string{"temporarily_unavailable", "server_error", "slow_down"}
	return slices.Contains(statuses, answer.Response.StatusCode) && !slices.Contains(passing, answer.ErrorCode)
}
