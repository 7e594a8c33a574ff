package api

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/text/plainjson"
)

const (
	problemType = "application/problem+json"
	// encodingCopies counts an answer's value, the encoder's buffer and the text.
	encodingCopies = 3
)

var refusalStatus = map[access.RefusalKind]int{
	access.Invalid: http.StatusBadRequest, access.Forbidden: http.StatusForbidden,
	access.NotFound: http.StatusNotFound, access.Stale: http.StatusConflict,
}

func problem(status int, code, format string, args ...any) *wire.Problem {
	return &wire.Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func unreadable(format string, args ...any) error {
	return problem(http.StatusBadRequest, "unreadable", format, args...)
}

func (a *api) fail(c *call, err error) {
	p := a.problemOf(c, err)
	switch p.Status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	}
	body, _ := plainjson.Marshal(p) // a problem always encodes
	write(c.w, p.Status, problemType, body)
}

func (a *api) problemOf(c *call, err error) *wire.Problem {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*access.Refusal](err); ok && refusalStatus[refusal.Kind] != 0 {
		return problem(refusalStatus[refusal.Kind], string(refusal.Kind), "%s", refusal.Message)
	}
	if conflict, ok := errors.AsType[*intent.Conflict](err); ok {
		p := problem(http.StatusConflict, "conflict", "%s", conflict.Message)
		p.Differs = conflict.Differs
		return p
	}
	if service.Unavailable(err) || c.Context().Err() != nil {
		a.Log.Debug().Err(err).Msg("a request could not be served")
		return problem(http.StatusServiceUnavailable, "unavailable",
			"the database did not answer in time, or the executor is stopping or overloaded; it is safe to send the same request again")
	}
	a.Log.Error().Err(err).Str("method", c.Method).Str("path", c.URL.EscapedPath()).Str("caller", c.actor.Name).Msg("a request failed")
	return problem(http.StatusInternalServerError, "internal", "Semel failed to serve this, and the executor's log says why; it is safe to send the same request again")
}

// answer serves the route, and holds room for its answer, which a slow client may take long to read.
// A read that finds no room lets go of its answer, waits, and is made again.
func (c *call) answer() ([]byte, error) {
	body, err := c.encodeAnswer()
	if size := cap(body); c.route.method == http.MethodGet && !c.account.Try(memory.Answers, size) {
		if err := c.account.Wait(c.Context(), memory.Answers, encodingCopies*size); err != nil {
			return nil, err
		}
		c.wait.For = 0
		body, err = c.encodeAnswer()
	}
	c.account.Release(memory.Arriving, memory.Requests)
	c.account.Set(memory.Answers, cap(body))
	return body, err
}

func (c *call) encodeAnswer() ([]byte, error) {
	answer, err := c.route.serve(c)
	if err != nil {
		return nil, err
	}
	return plainjson.Marshal(answer)
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	body = append(body, '\n')
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff") // what agents wrote must never be taken for a page
	w.WriteHeader(status)
	_, _ = w.Write(body) // it fails only if the caller has gone
}
