package console

import (
	"errors"
	"net/http"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
)

var errNoAction = access.Refuse(access.Invalid, "the form names no action; press one of its buttons")

// A trouble is an error as a person is told it.
type trouble struct {
	status        int
	Title, Detail string
}

func (t *trouble) Error() string { return t.Detail }

var refusals = map[access.RefusalKind]trouble{
	access.Invalid:   {status: http.StatusBadRequest, Title: "Nothing was changed"},
	access.Forbidden: {status: http.StatusForbidden, Title: "You may not do this"},
	access.NotFound:  {status: http.StatusNotFound, Title: "Not found"},
	access.Stale:     {status: http.StatusConflict, Title: "Nothing was changed"},
}

func (c *Console) troubleOf(v *visit, err error) *trouble {
	if t, ok := errors.AsType[*trouble](err); ok {
		return t
	}
	if refusal, ok := errors.AsType[*access.Refusal](err); ok {
		t := refusals[refusal.Kind]
		t.Detail = sentence(refusal.Message)
		if refusal.Kind == access.Invalid && !v.posted() {
			t.Title = "This cannot be looked for"
		}
		return &t
	}
	t := &trouble{http.StatusServiceUnavailable, "Semel cannot answer now", "The database did not answer in time, or the executor is stopping."}
	if !service.Unavailable(err) && v.Context().Err() == nil {
		c.config.Log.Error().Err(err).Str("method", v.Method).Str("path", v.URL.EscapedPath()).Str("caller", v.Actor.Name).Msg("a page failed")
		t = &trouble{http.StatusInternalServerError, "Semel failed to serve this", "The executor's log says why."}
	}
	if v.posted() {
		t.Detail += " What you sent may or may not have been recorded. It is safe to send it again."
	}
	return t
}

// showTrouble leads back to the page, if that may help. A form is always posted to the address of its own page.
func (c *Console) showTrouble(v *visit, err error) {
	v.trouble = c.troubleOf(v, err)
	var back string
	if v.posted() || v.trouble.status >= http.StatusInternalServerError {
		back = c.links.here(v)
	}
	if err := c.pages.show(v, "trouble", heading{Title: v.trouble.Title}, back); err != nil {
		http.Error(v.w, v.trouble.Title, v.trouble.status)
	}
}

func tooLate(detail string) error {
	return &trouble{http.StatusConflict, "Nothing was changed", detail}
}

// Mendable reports whether the form itself is at fault, and so is still on the page.
func (t *trouble) Mendable() bool { return t.status == http.StatusBadRequest }

func refused(err error) bool {
	_, is := errors.AsType[*access.Refusal](err)
	return is
}

func missing(err error) bool {
	refusal, is := errors.AsType[*access.Refusal](err)
	return is && refusal.Kind == access.NotFound
}
