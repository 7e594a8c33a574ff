package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

const (
	// providerWithin bounds all the requests of one step of a sign-on.
	providerWithin = 10 * time.Second
	// maxProviderAnswer bounds each answer, and so a person's groups too.
	maxProviderAnswer = 1 << 20
	// maxProviderConnections bounds what visitors who have not signed in can make an executor ask at once.
	maxProviderConnections = 8
	maxSubject             = 255
	emailClaim             = "email"
)

// An identity is what the provider says of a person.
type identity struct {
	subject string
	// name is empty if the provider gave none that can be trusted.
	name   string
	groups []string
}

// provider speaks OpenID Connect. It remembers nothing between requests, so an
// outage, a new key and a new configuration each concern only the sign-on at hand.
type provider struct {
	transport *http.Transport
	client    *http.Client
}

func newProvider() *provider {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxConnsPerHost = maxProviderConnections
	return &provider{transport, &http.Client{
		Transport: boundedAnswers{transport}, Timeout: providerWithin,
		// A redirect could carry the client's secret to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (p *provider) close() { p.transport.CloseIdleConnections() }

type boundedAnswers struct{ next http.RoundTripper }

func (b boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxProviderAnswer)
	}
	return response, err
}

func discover(ctx context.Context, signOn *access.SignOn, callback string) (*oidc.Provider, *oauth2.Config, error) {
	found, err := oidc.NewProvider(ctx, signOn.Issuer)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the configuration of `sso.issuer`: %.500s", err.Error())
	}
	return found, &oauth2.Config{ClientID: signOn.ClientID, ClientSecret: signOn.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: callback, Scopes: signOn.Scopes}, nil
}

// address is where a person goes to sign on.
func (p *provider) address(ctx context.Context, signOn *access.SignOn, callback string, pending pendingSignOn) (string, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.client), providerWithin)
	defer cancel()
	_, client, err := discover(ctx, signOn, callback)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(pending.state(), oidc.Nonce(pending.nonce()), oauth2.S256ChallengeOption(pending.verifier())), nil
}

// identify redeems the code with which a person has come back. The tokens go no further than this function.
func (p *provider) identify(ctx context.Context, signOn *access.SignOn, callback string, pending pendingSignOn, code string) (identity, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, p.client), providerWithin)
	defer cancel()
	found, client, err := discover(ctx, signOn, callback)
	if err != nil {
		return identity{}, err
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(pending.verifier()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its text has the whole answer, which may echo the request.
		return identity{}, fmt.Errorf("redeeming the code: status %d, error %.40q", refusal.Response.StatusCode, refusal.ErrorCode)
	}
	if err != nil {
		return identity{}, fmt.Errorf("redeeming the code: %w", err)
	}
	subject, claims, err := verifyIDToken(ctx, found, signOn, pending, tokens)
	if err != nil {
		return identity{}, fmt.Errorf("checking the ID token: %.500s", err.Error())
	}
	named, grouped := claims, claims
	if (claims[signOn.NameClaim] == nil || claims[signOn.GroupsClaim] == nil) && found.UserInfoEndpoint() != "" {
		more, err := readUserInfo(ctx, found, subject, tokens)
		if err != nil {
			return identity{}, fmt.Errorf("asking for the claims that the ID token lacks: %.500s", strings.ReplaceAll(err.Error(), tokens.AccessToken, "[token]"))
		}
		if claims[signOn.NameClaim] == nil {
			named = more
		}
		if claims[signOn.GroupsClaim] == nil {
			grouped = more
		}
	}
	return identity{subject, nameIn(named, signOn.NameClaim), groupsIn(grouped[signOn.GroupsClaim])}, nil
}

func verifyIDToken(ctx context.Context, found *oidc.Provider, signOn *access.SignOn, pending pendingSignOn, tokens *oauth2.Token) (subject string, claims map[string]any, err error) {
	raw, _ := tokens.Extra("id_token").(string) // An empty one fails the check.
	token, err := found.VerifierContext(ctx, &oidc.Config{ClientID: signOn.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", nil, err
	}
	if err := token.Claims(&claims); err != nil {
		return "", nil, err
	}
	party, _ := claims["azp"].(string)
	switch {
	case !same(token.Nonce, pending.nonce()):
		return "", nil, errors.New("its nonce is not that of this sign-on")
	case cmp.Or(party, signOn.ClientID) != signOn.ClientID:
		return "", nil, errors.New("it was issued to another client")
	case token.Subject == "" || len(token.Subject) > maxSubject || strings.ContainsRune(token.Subject, 0):
		return "", nil, fmt.Errorf("its subject is not a text of 1 to %d bytes", maxSubject)
	}
	return token.Subject, claims, nil
}

func readUserInfo(ctx context.Context, found *oidc.Provider, subject string, tokens *oauth2.Token) (claims map[string]any, err error) {
	info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, err
	}
	if info.Subject != subject {
		return nil, errors.New("the answer is about another subject")
	}
	err = info.Claims(&claims)
	return claims, err
}

// nameIn takes an address only if the provider has verified it, since anybody can type another's.
func nameIn(claims map[string]any, claim string) string {
	name, _ := claims[claim].(string)
	if claim != emailClaim {
		return name
	}
	if verified := claims["email_verified"]; verified != true && verified != "true" {
		return ""
	}
	return strings.ToLower(name)
}

// groupsIn takes a list or a lone name, and leaves out what no configuration could name.
func groupsIn(claim any) (groups []string) {
	items, isList := claim.([]any)
	if !isList {
		items = []any{claim}
	}
	for _, item := range items {
		if group, _ := item.(string); catalog.CheckName(group) == nil {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}
