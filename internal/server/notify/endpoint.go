package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/outbox"
)

// maxRetryAfter is the longest that a receiver can keep its notices away, since people wait for them.
const maxRetryAfter = time.Hour

// client follows no redirect, which would take a signed event somewhere that nobody configured.
var client = &http.Client{
	Timeout:       10 * time.Second,
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: postsAtOnce, IdleConnTimeout: 5 * time.Second},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An endpoint is a receiver's URL. It is safe for concurrent use.
type endpoint struct {
	url string

	mu sync.Mutex
	// quietUntil is when the receiver's Retry-After ends. It holds back every event, and not only the one that met it.
	quietUntil time.Time
}

// post succeeds on any 2xx. Its error never holds the URL, which may be a secret.
func (e *endpoint) post(ctx context.Context, header http.Header, body []byte) error {
	if wait := e.quietFor(); wait > 0 {
		return outbox.RetryAfter(errors.New("the receiver has asked for a pause"), wait)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the receiver's URL cannot be read")
	}
	request.Header = header
	response, err := client.Do(request)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can be used again
	switch {
	case response.StatusCode/100 == 2:
		return nil
	case response.StatusCode == http.StatusGone:
		return outbox.Undeliverable(errors.New("the receiver answered 410, so it wants no more events; change its URL under notify, or remove it"))
	}
	wait := min(reply.FromHTTP(response, nil, false, 0).RetryAfter(time.Now()), maxRetryAfter)
	e.keepQuiet(wait)
	return outbox.RetryAfter(fmt.Errorf("the receiver answered %d", response.StatusCode), wait)
}

func (e *endpoint) quietFor() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Until(e.quietUntil)
}

func (e *endpoint) keepQuiet(wait time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if until := time.Now().Add(wait); until.After(e.quietUntil) {
		e.quietUntil = until
	}
}
