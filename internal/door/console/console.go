// Package console is the door for people: pages, rendered here and embedded in
// the binary, on which an operator reads and decides. It only translates, so it
// can do exactly what the API can. It owns the tables sessions, submissions and people.
package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/tool"
)

const root = "/console"

// policy lets a page use nothing but the console's own files, none of them inline.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// Config sets up a [Console].
type Config struct {
	Service   *service.Service
	Pool      *pgxpool.Pool
	Namespace string
	// Links maps the code of a [SignInLink] to the token with which it signs in. It may be nil.
	Links map[string]string
	// Guarantee says in plain words what a tool's contract promises.
	Guarantee func(*tool.Tool) string
	// Refused hears of each sign-in with a token that nobody holds. It may be nil.
	Refused func(r *http.Request, route string)
	// PublicURL is where people reach the executor, if that is known.
	PublicURL string
	// Ready is closed once the database is migrated.
	Ready <-chan struct{}
	Log   zerolog.Logger
}

// A Console serves /console and all below it.
type Console struct {
	config      Config
	service     *service.Service
	public      *url.URL
	links       links
	pages       *pages
	sessions    *sessions
	submissions *submissions
	people      *people
	provider    *provider
	counter     *counter
	origins     *http.CrossOriginProtection
	mux         *http.ServeMux
}

// New returns a console, which the caller must close.
func New(config Config) (*Console, error) {
	public, err := url.Parse(config.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("public_url: %w", err)
	}
	c := &Console{
		config: config, service: config.Service, public: public, links: links{public.EscapedPath() + root},
		sessions:    newSessions(config.Pool, config.Namespace, config.Service.Catalog),
		submissions: newSubmissions(config.Pool, config.Namespace),
		people:      newPeople(config.Pool, config.Namespace), provider: newProvider(),
		origins: http.NewCrossOriginProtection(), mux: http.NewServeMux(),
	}
	if public.Host != "" { // a proxy may have changed the Host
		if err := c.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
			return nil, fmt.Errorf("public_url: %w", err)
		}
	}
	c.pages, c.counter = newPages(c.links), newCounter()
	c.route()
	return c, nil
}

// Close ends any counting that is under way.
func (c *Console) Close() {
	c.counter.close()
	c.provider.close()
}

func (c *Console) route() {
	for pattern, serve := range map[string]func(*visit) error{
		"GET ": c.inbox, "GET /{$}": c.inbox, "GET /cases": c.inbox,
		"GET /intents": c.search, "GET /dead": c.deadLetters, "POST /dead": c.bulk, "GET /results/{id}": c.showResult, "GET /closed-messages": c.closedMessages,
		"GET /tools": c.overview, "POST /tools": c.pause, "GET /sign-out": c.inbox, "POST /sign-out": c.signOut,
		"GET /audit": c.audit, "GET /budgets": c.budgets, "GET /workers": c.workers,
		"GET /agents": c.agents, "POST /agents": c.changeAgent, "GET /ledger": c.ledger, "POST /ledger": c.acceptLoss,
	} {
		c.handle(pattern, c.signedIn(serve))
	}
	for pattern, serve := range map[string]func(*visit) error{
		"GET /cases/": c.showCase, "POST /cases/": c.decide,
		"GET /intents/": c.showIntent, "POST /intents/": c.changeIntent,
		"GET /plans/": c.showPlan, "POST /plans/": c.changePlan,
		"GET /dead/": c.showLetter,
	} {
		c.handle(pattern+"{id}", c.signedIn(serve))
		c.handle(pattern+"{$}", c.signedIn(serve)) // for an id that no path can hold
	}
	c.handle("GET /sign-in", c.signInPage)
	c.handle("POST /sign-in", c.signIn)
	c.handle("GET "+signOnPath, c.beginSignOn)
	c.handle("GET "+callbackPath, c.finishSignOn)
	c.handle(" /", c.signedIn(func(*visit) error { return access.Refuse(access.NotFound, "there is no such page") }))
	c.mux.HandleFunc("GET "+root+"/static/{name}", serveAsset)
}

// handle takes a method, which may be empty, a space, and a path below the root.
func (c *Console) handle(pattern string, serve func(*visit) error) {
	method, path, _ := strings.Cut(pattern, " ")
	c.mux.HandleFunc(strings.TrimSpace(method+" "+root+path), func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, serve) })
}

// Before returns a handler that serves the console, leads to it from the top, and leaves every other path to next.
func (c *Console) Before(next http.Handler) http.Handler {
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin") // with none, a browser would hide a form's origin too
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		c.mux.ServeHTTP(w, r)
	})
	prefixed := http.StripPrefix(c.public.Path, guarded)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case within(r.URL.Path, root):
			guarded.ServeHTTP(w, r)
		case within(r.URL.Path, c.public.Path+root): // from a proxy that leaves the path of public_url on
			prefixed.ServeHTTP(w, r)
		case r.Method == http.MethodGet && slices.Contains([]string{"/", c.public.Path, c.public.Path + "/"}, r.URL.Path):
			http.Redirect(w, r, c.links.base, http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func within(path, folder string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || rest[0] == '/' || rest[0] == '?')
}
