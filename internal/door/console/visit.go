package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/store/query"
)

const (
	// maxForm has room for the ids of the largest dry run, and for the largest arguments when they are percent-encoded.
	maxForm = 4 << 20
	// maxSignIn bounds the one form that anybody may post.
	maxSignIn  = 16 << 10
	formWithin = 30 * time.Second
	pageSize   = 50
)

// A visit is one request, and who makes it.
type visit struct {
	*http.Request
	w http.ResponseWriter
	// session is the zero value until the visitor is known.
	session
	// trouble is why a posted form was not taken. The page is shown again, with it and with what was typed.
	trouble *trouble
	// answer has no location unless the visit ends in a redirect.
	answer answer
}

func (c *Console) serve(w http.ResponseWriter, r *http.Request, serve func(*visit) error) {
	v := &visit{Request: r, w: w}
	if err := c.attempt(v, serve); err != nil {
		c.showTrouble(v, err)
	} else if v.answer.Location != "" {
		w.Header().Set("Location", v.answer.Location)
		w.WriteHeader(http.StatusSeeOther)
	}
}

func (c *Console) attempt(v *visit, serve func(*visit) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if c.origins.Check(v.Request) != nil {
		return &trouble{http.StatusForbidden, "This form came from another site", "Nothing was changed. Open the console yourself, and use its own page."}
	}
	select {
	case <-c.config.Ready:
		return serve(v)
	default:
		return &trouble{http.StatusServiceUnavailable, "Semel is starting", "The executor is waiting for its database or its streams. Try again in a moment."}
	}
}

// afterwards ends a post: back to the page if it was taken, or else that page with the reason.
func (c *Console) afterwards(v *visit, err error, address string, page func(*visit) error) error {
	if err == nil {
		return v.redirect(address)
	}
	v.trouble = c.troubleOf(v, err)
	if page(v) != nil {
		return v.trouble
	}
	return nil
}

func (v *visit) posted() bool { return v.Method == http.MethodPost }

func (v *visit) redirect(address string) error {
	v.answer.Location = address
	return nil
}

func (v *visit) readForm(most int64) error {
	control := http.NewResponseController(v.w)
	if err := control.SetReadDeadline(time.Now().Add(formWithin)); err != nil {
		return err
	}
	v.Body = http.MaxBytesReader(v.w, v.Body, most)
	err := v.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &trouble{http.StatusRequestEntityTooLarge, "This form is too large", fmt.Sprintf("Nothing was changed. Go back, and keep it within %d KiB.", most>>10)}
	}
	if err != nil {
		return &trouble{http.StatusBadRequest, "This form cannot be read", "Nothing was changed. Go back, and send it again."}
	}
	return control.SetReadDeadline(time.Time{})
}

// field is what was posted under a name. A browser sends each line break as CRLF.
func (v *visit) field(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.PostForm.Get(name), "\r\n", "\n"))
}

func (v *visit) param(name string) string { return v.URL.Query().Get(name) }

// id is that of what the page is about.
func (v *visit) id() string { return cmp.Or(v.PathValue("id"), v.param("id")) }

func (v *visit) paging() query.Paging {
	return query.Paging{Limit: pageSize, Cursor: v.param("cursor")}
}
