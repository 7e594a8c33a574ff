package console

import (
	"errors"
	"net/http"

	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/service"
)

var errNoAction = rules.Refuse(rules.Invalid, "the form names no action; press one of its buttons")

// A trouble is an error as a person is told it.
type trouble struct {
	status        int
	Title, Detail string
}

func (t *trouble) Error() string { return t.Detail }

var refusals = map[rules.RefusalKind]trouble{
	rules.Invalid:   {status: http.StatusBadRequest, Title: "Nothing was changed"},
	rules.Forbidden: {status: http.StatusForbidden, Title: "You may not do this"},
	rules.NotFound:  {status: http.StatusNotFound, Title: "Not found"},
	rules.Stale:     {status: http.StatusConflict, Title: "Nothing was changed"},
}

func (c *Console) troubleOf(v *visit, err error) *trouble {
	if t, ok := errors.AsType[*trouble](err); ok {
		return t
	}
	if refusal, ok := errors.AsType[*rules.Refusal](err); ok {
		t := refusals[refusal.Kind]
		if t.Detail = sentence(refusal.Message); refusal.Kind == rules.Invalid && !v.posted() {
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

func tooLate(detail string) error {
	return &trouble{http.StatusConflict, "Nothing was changed", detail}
}

// Mendable reports whether the form itself is at fault, and so is still on the page.
func (t *trouble) Mendable() bool { return t.status == http.StatusBadRequest }

func refused(err error) bool {
	_, is := errors.AsType[*rules.Refusal](err)
	return is
}

func missing(err error) bool {
	refusal, is := errors.AsType[*rules.Refusal](err)
	return is && refusal.Kind == rules.NotFound
}
