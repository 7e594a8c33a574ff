package console

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// SignInLink is an address that signs its visitor in, by a code of [Config.Links].
func SignInLink(executorURL, code string) string {
	return executorURL + root + "/sign-in?code=" + url.QueryEscape(code)
}

// signedIn lets only an operator through, and only a form that came from one of the session's own pages.
func (c *Console) signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		var cookie string
		if sent, err := v.Cookie(c.cookieName()); err == nil {
			cookie = sent.Value
		}
		found, live, err := c.sessions.find(v.Context(), cookie)
		if err != nil {
			return err
		}
		if !live {
			return c.askToSignIn(v)
		}
		v.session = found
		if !v.posted() {
			return serve(v)
		}
		if err := v.readForm(maxForm); err != nil {
			return err
		}
		if !same(v.field("form_token"), v.FormToken()) {
			return &trouble{http.StatusForbidden, "This form is not from your present sign-in",
				"Nothing was changed. You are now signed in as " + v.Actor.Name + ". Go back to the page, and send it again if you mean to act in that name."}
		}
		return c.once(v, serve)
	}
}

func (c *Console) askToSignIn(v *visit) error {
	next := c.links.here(v)
	if !v.posted() {
		return v.redirect(c.links.Page("/sign-in", "next", next))
	}
	if next == c.links.Page("/sign-out") {
		return v.redirect(c.links.Page("/sign-in"))
	}
	v.trouble = &trouble{http.StatusUnauthorized, "You are not signed in", "Nothing was changed. Sign in, and send it again."}
	return c.showSignIn(v, next)
}

type signInForm struct {
	Next string
	// SignOn is the address at which a single sign-on begins, or empty if there is none.
	SignOn string
}

func (c *Console) showSignIn(v *visit, next string) error {
	page := signInForm{Next: c.local(next)}
	if c.service.Catalog().SignOn() != nil {
		page.SignOn = c.absolute(c.links.Page(signOnPath, "next", page.Next))
	}
	return c.pages.show(v, "sign-in", heading{Title: "Sign in"}, page)
}

func (c *Console) signInPage(v *visit) error {
	if code := v.param("code"); code != "" {
		if token, known := lookUp(c.config.Links, code); known {
			return c.letIn(v, token, v.param("next"))
		}
		v.trouble = &trouble{http.StatusUnauthorized, "This link no longer signs in", "It lasted as long as the command that printed it. Use the newest link, or a token."}
	}
	return c.showSignIn(v, v.param("next"))
}

func (c *Console) signIn(v *visit) error {
	if err := v.readForm(maxSignIn); err != nil {
		return err
	}
	token, next := v.field("token"), v.field("next")
	switch actor, known := c.service.Catalog().Caller(token); {
	case !known:
		if c.config.Refused != nil {
			c.config.Refused(v.Request, root+"/sign-in")
		}
		v.trouble = &trouble{http.StatusUnauthorized, "No operator has this token", "Paste it again, or ask whoever runs Semel for yours."}
	case !actor.Operator:
		v.trouble = &trouble{http.StatusForbidden, "This is an agent's token", "Agents decide nothing. Sign in with an operator's token."}
	default:
		return c.letIn(v, token, next)
	}
	return c.showSignIn(v, next)
}

func (c *Console) letIn(v *visit, token, next string) error {
	cookie, err := c.sessions.begin(v.Context(), token)
	if err != nil {
		return err
	}
	c.setCookie(v, c.cookieName(), cookie, int(sessionLasts.Seconds()))
	return v.redirect(c.local(next))
}

func (c *Console) signOut(v *visit) error {
	if err := c.sessions.end(v.Context(), v.cookie); err != nil {
		return err
	}
	c.setCookie(v, c.cookieName(), "", -1)
	return v.redirect(c.links.Page("/sign-in"))
}

// cookieName has the namespace, since a browser shares its cookies among all the ports of a host.
func (c *Console) cookieName() string { return c.config.Namespace + "_session" }

// setCookie makes it Lax, not Strict, so that a link in a notification opens its case.
func (c *Console) setCookie(v *visit, name, value string, seconds int) {
	host := cmp.Or(v.Header.Get("X-Forwarded-Host"), v.Host)
	secure := v.TLS != nil || strings.HasPrefix(v.Header.Get("Origin"), "https://") || v.Header.Get("X-Forwarded-Proto") == "https" ||
		c.public.Scheme == "https" && strings.EqualFold(host, c.public.Host)
	http.SetCookie(v.w, &http.Cookie{Name: name, Value: value, Path: c.links.base, MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure})
}

// local is an address if it is one of the console's own, and else that of the inbox.
func (c *Console) local(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || !within(address, c.links.base) || !within(path.Clean(parsed.Path), c.public.Path+root) ||
		strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' }) {
		return c.links.base
	}
	return address
}
