package classifier

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxRetryAfter is the longest wait that a provider can impose. Past it an
// intent goes to a person, since a timer that long amounts to forgetting.
const MaxRetryAfter = 30 * 24 * time.Hour

// A Response is what a provider answered. It is not safe for concurrent use.
type Response struct {
	Status int
	// Header has its names in lower case.
	Header map[string]string
	// Body is unpacked and in UTF-8, unless Undecodable is set.
	Body []byte
	// Partial says that Body is only the beginning of what was sent.
	Partial bool
	// Undecodable says why what was sent could not be unpacked, or read in the charset that it declared.
	Undecodable error
	// BeforeDecode, if set, is called once, before more than a little of the body is decoded. It may wait for memory.
	BeforeDecode func()

	outline *outline
	decoded bool
	value   any
	err     error
}

// Text is the whole body, with no byte order mark. Its error wraps [ErrCannotJudge],
// because a search of garbled text would miss what is there.
func (r *Response) Text() ([]byte, error) {
	switch {
	case r.Undecodable != nil:
		return nil, fmt.Errorf("%w, so it %w", r.Undecodable, ErrCannotJudge)
	case r.Partial:
		return nil, fmt.Errorf("the response's body was not read to its end, so it %w", ErrCannotJudge)
	case !utf8.Valid(r.Body), bytes.IndexByte(r.Body, 0) >= 0: // UTF-16 can be valid UTF-8, but for its NULs
		return nil, fmt.Errorf("the response's body is not text in UTF-8, so it %w", ErrCannotJudge)
	}
	return bytes.TrimPrefix(r.Body, []byte("\ufeff")), nil
}

// JSON decodes the body once, with numbers as [json.Number]. An empty body is
// an empty object: it has no fields, and is not unreadable.
func (r *Response) JSON() (any, error) {
	if !r.decoded {
		r.value, r.err = r.decode()
		r.decoded = true
	}
	return r.value, r.err
}

func (r *Response) announceDecode() {
	if announce := r.BeforeDecode; announce != nil {
		r.BeforeDecode = nil
		announce()
	}
}

func (r *Response) decode() (value any, err error) {
	text, err := r.Text()
	if err != nil {
		return nil, err
	}
	body := bytes.TrimSpace(text)
	if len(body) == 0 {
		return map[string]any{}, nil
	}
	r.announceDecode()
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&value) == nil {
		if _, err := decoder.Token(); err == io.EOF {
			return value, nil
		}
	}
	return nil, errors.New("the response's body is not JSON")
}

// RateLimited reports whether the response is a 429, or a 403 that has a Retry-After.
func (r *Response) RateLimited() bool {
	return r.Status == http.StatusTooManyRequests || r.Status == http.StatusForbidden && r.Header["retry-after"] != ""
}

// RetryAfter is how long the provider asked to be left alone, or 0. A date is
// measured from the response's own Date, since the two clocks may differ, and
// from now if it has none.
func (r *Response) RetryAfter(now time.Time) time.Duration {
	const tooLong = MaxRetryAfter + time.Second
	text := strings.TrimSpace(r.Header["retry-after"])
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(text, 64); seconds > 0 && (err == nil || errors.Is(err, strconv.ErrRange)) {
		return time.Duration(min(seconds, tooLong.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(r.Header["date"]); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), tooLong)
}
