package console

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/core/access"
)

const (
	signOnPath   = "/sign-on"
	callbackPath = "/sign-on/callback"
	// signOnWithin is how long a person may take at the provider.
	signOnWithin = 15 * time.Minute
	// maxNext keeps the cookie within what a browser stores.
	maxNext = 2000
)

var errNoSignOn = access.Refuse(access.NotFound, "this executor has no single sign-on; sign in with a token")

// A pendingSignOn is a visit to the provider. Only its browser keeps it, so any executor
// can finish it, and whoever has not signed in can make Semel store nothing.
type pendingSignOn struct {
	// secret is random, and never leaves the cookie. What the provider is sent tells nothing of it.
	secret string
	// next is the page to open afterwards.
	next string
}

func (p pendingSignOn) state() string    { return sign(p.secret, "state") }
func (p pendingSignOn) nonce() string    { return sign(p.secret, "nonce") }
func (p pendingSignOn) verifier() string { return sign(p.secret, "verifier") }

func (c *Console) pendingCookieName() string { return c.config.Namespace + "_sign_on" }

// pendingOf gives no secret if the browser has begun no sign-on.
func (c *Console) pendingOf(v *visit) pendingSignOn {
	cookie, err := v.Cookie(c.pendingCookieName())
	if err != nil {
		return pendingSignOn{}
	}
	secret, encoded, _ := strings.Cut(cookie.Value, ".")
	next, _ := base64.RawURLEncoding.DecodeString(encoded) // Whatever is not a page of the console leads to the inbox.
	return pendingSignOn{secret, string(next)}
}

// absolute puts an address on the host of public_url. A sign-on must begin there, since its cookie is wanted back there.
func (c *Console) absolute(address string) string {
	return c.public.Scheme + "://" + c.public.Host + address
}

// beginSignOn is a link and not a form, since the content security policy lets no form lead to another site.
func (c *Console) beginSignOn(v *visit) error {
	signOn := c.service.Catalog().SignOn()
	if signOn == nil {
		return errNoSignOn
	}
	pending := pendingSignOn{secret: rand.Text()}
	if next := v.param("next"); len(next) <= maxNext {
		pending.next = next
	}
	address, err := c.provider.address(v.Context(), signOn, c.absolute(c.links.Page(callbackPath)), pending)
	if err != nil {
		return c.refuseSignOn(v, pending, "", c.providerTrouble(err))
	}
	c.setCookie(v, c.pendingCookieName(), pending.secret+"."+base64.RawURLEncoding.EncodeToString([]byte(pending.next)), int(signOnWithin.Seconds()))
	return v.redirect(address)
}

func (c *Console) finishSignOn(v *visit) error {
	signOn := c.service.Catalog().SignOn()
	if signOn == nil {
		return errNoSignOn
	}
	pending := c.pendingOf(v)
	if pending.secret == "" || !same(v.param("state"), pending.state()) {
		v.trouble = &trouble{http.StatusBadRequest, "This sign-on cannot be finished", "It began in another browser or tab, or too long ago. Begin it again."}
		return c.showSignIn(v, pending.next)
	}
	c.setCookie(v, c.pendingCookieName(), "", -1)
	if v.param("code") == "" {
		detail := fmt.Sprintf("It said %.80q. Try again, or ask whoever runs it.", v.param("error"))
		return c.refuseSignOn(v, pending, "", &trouble{http.StatusUnauthorized, "The provider did not sign you on", detail})
	}
	who, err := c.provider.identify(v.Context(), signOn, c.absolute(c.links.Page(callbackPath)), pending, v.param("code"))
	if err != nil {
		return c.refuseSignOn(v, pending, "", c.providerTrouble(err))
	}
	cookie, err := c.admit(v, signOn, who)
	if refusal, ok := errors.AsType[*trouble](err); ok {
		return c.refuseSignOn(v, pending, who.subject, refusal)
	}
	if err != nil {
		return err
	}
	c.setCookie(v, c.cookieName(), cookie, int(signOn.Lasts.Seconds()))
	return v.redirect(c.local(pending.next))
}

// admit begins the session of somebody whom the provider has vouched for.
func (c *Console) admit(v *visit, signOn *access.SignOn, who identity) (cookie string, err error) {
	if _, admitted := signOn.Member("", who.groups); !admitted {
		detail := fmt.Sprintf("The provider's claim %q names %s for you, and none is under `sso.groups`. Ask whoever runs Semel.", signOn.GroupsClaim, count(len(who.groups), "group"))
		return "", &trouble{http.StatusForbidden, "You are in no group that may use Semel", detail}
	}
	name, err := c.people.nameOf(v.Context(), signOn, who)
	if err != nil {
		return "", err
	}
	cookie, err = c.sessions.beginSignedOn(v.Context(), signOn, name, who)
	if err == nil {
		c.config.Log.Info().Str("operator", name).Str("subject", who.subject).Msg("signed on")
	}
	return cookie, err
}

// providerTrouble leaves the cause to the log, since anybody may begin a sign-on.
func (c *Console) providerTrouble(err error) *trouble {
	c.config.Log.Warn().Err(err).Msg("the single sign-on's provider gave no usable answer")
	return &trouble{http.StatusBadGateway, "The provider gave no usable answer", "The executor's log says why. Try again, or sign in with a token."}
}

func (c *Console) refuseSignOn(v *visit, pending pendingSignOn, subject string, why *trouble) error {
	if subject != "" {
		c.config.Log.Warn().Str("subject", subject).Str("why", why.Detail).Msg("a sign-on was refused")
	}
	v.trouble = why
	return c.showSignIn(v, pending.next)
}
