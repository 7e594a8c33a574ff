package console

import (
	"context"
	"net/http"
)

const (
	// takenCookie names the page whose form was last taken, so that its script can drop what was typed.
	takenCookie = "semel_taken"
	// takenFor is how long the next page may take to load, in seconds.
	takenFor = 60
)

// once serves a posted form so that it acts one time, however often it comes and to whichever executors.
//
// Every form of a signed-in operator comes through here. Its handler redirects if it took the form, and a repeat
// is then sent to the same page. If it shows a page or fails, the form was not taken, and a repeat is judged afresh.
func (c *Console) once(v *visit, serve func(*visit) error) error {
	key := v.submission()
	earlier, err := c.submissions.claimOrAwait(v.Context(), v.cookie, key)
	if err != nil {
		return err
	}
	if earlier != nil {
		v.answer = *earlier
	} else {
		err = c.act(v, key, serve)
	}
	if v.answer.Location != "" {
		http.SetCookie(v.w, &http.Cookie{Name: takenCookie, Value: v.field("page_id"), Path: c.links.base, MaxAge: takenFor, SameSite: http.SameSiteStrictMode})
	}
	return err
}

// act goes on if the visitor leaves, since the second click of a double click drops the first request.
func (c *Console) act(v *visit, key string, serve func(*visit) error) error {
	detached := context.WithoutCancel(v.Context())
	ctx, cancel := context.WithTimeout(detached, actWithin)
	defer cancel()
	request := v.Request
	v.Request = request.WithContext(ctx)
	defer func() {
		v.Request = request
		var err error
		if v.answer.Location == "" {
			err = c.submissions.release(detached, v.cookie, key)
		} else {
			err = c.submissions.keep(detached, v.cookie, key, v.answer)
		}
		if err != nil { // The claim lapses. The service then judges a repeat, and does nothing twice.
			c.config.Log.Warn().Err(err).Msg("the console could not record what came of a form")
		}
	}()
	return serve(v)
}

// submission names a posted form. Each page has an id of its own, so the same words sent from a later page are another submission.
func (v *visit) submission() string {
	return sign(v.cookie, "submission "+v.URL.RequestURI()+" "+v.PostForm.Encode())
}
