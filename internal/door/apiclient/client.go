// Package apiclient owns the calls to an executor's HTTP API, and knows which of
// them are safe to send again.
package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v4"

	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/text/plainjson"
)

const (
	// maxAnswer holds a plan of 100 steps and their undos, each with a full result.
	maxAnswer = 320 << 20
	// answerWithin is how long an executor has to answer, beyond any wait that was asked for.
	answerWithin = 2 * time.Minute
)

// ErrUnreachable marks a request that got no answer.
var ErrUnreachable = errors.New("no answer from the executor")

// A Client talks to one executor as one caller. A refusal comes back as a [*wire.Problem].
type Client struct {
	// RetryFor bounds how long a request is sent again after a 503 or a lost connection.
	RetryFor time.Duration
	// Retrying, if set, is told when a request first has to be sent again.
	Retrying func(cause error)

	base, token string
	http        *http.Client
	reached     atomic.Bool
}

// New checks the URL and the token, and makes no request.
func New(base, token string) (*Client, error) {
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(base, "?#") {
		return nil, errors.New("the executor's URL cannot be used; write it as http://HOST:8470, with no password or query")
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token holds a line break or another control character; copy it again")
	}
	return &Client{
		RetryFor: 30 * time.Second, base: strings.TrimRight(base, "/"), token: token,
		http: &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext},
			// The token goes to this URL and to no other.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	path  string
	query url.Values
	// body makes it a POST. Bytes are sent as they are.
	body any
	wait time.Duration
	// takes is how long the executor may work on it, if that is longer than usual.
	takes time.Duration
	// once marks a request that is not sent again after it may have arrived.
	once bool
}

func call[T any](ctx context.Context, c *Client, r request) (*T, error) {
	body, isRaw := r.body.([]byte)
	if !isRaw && r.body != nil {
		data, err := plainjson.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = data
	}
	var giveUp time.Time
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	data, err := backoff.RetryWithData(func() ([]byte, error) {
		data, err := c.send(ctx, r, body)
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return nil, backoff.Permanent(ctx.Err())
		case !c.mayRepeat(r, err), !giveUp.IsZero() && time.Now().After(giveUp):
			return nil, backoff.Permanent(err)
		case giveUp.IsZero():
			// Counted from the first failure, since a long wait may have come before it.
			giveUp = time.Now().Add(c.RetryFor)
			if c.Retrying != nil {
				c.Retrying(err)
			}
		}
		return data, err
	}, backoff.WithContext(pauses, ctx))
	if err != nil {
		return nil, err
	}
	answer := new(T)
	if err := json.Unmarshal(data, answer); err != nil {
		return nil, fmt.Errorf("%s did not answer as Semel does (%w); check the URL", c.base, err)
	}
	return answer, nil
}

// mayRepeat does not wait for an address that has never taken a connection: that is likelier a mistake than a restart.
func (c *Client) mayRepeat(r request, err error) bool {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		gateway := problem.Status == http.StatusBadGateway || problem.Status == http.StatusGatewayTimeout
		return problem.Status == http.StatusServiceUnavailable || gateway && !r.once
	}
	return errors.Is(err, ErrUnreachable) && c.reached.Load() && !r.once
}

func (c *Client) send(ctx context.Context, r request, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.wait+r.takes+answerWithin)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.reached.Store(true) }})
	method, target := http.MethodGet, c.base+r.path
	if body != nil {
		method = http.MethodPost
	}
	if r.wait > 0 {
		target += fmt.Sprintf("?wait=%dms", r.wait.Milliseconds())
	} else if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, err)
	}
	if response.StatusCode/100 == 2 {
		return data, nil
	}
	problem := &wire.Problem{}
	if json.Unmarshal(data, problem) != nil || problem.Detail == "" {
		problem = &wire.Problem{Detail: fmt.Sprintf("%s answered %d, and not as Semel does; check the URL and any proxy", c.base, response.StatusCode)}
	}
	problem.Status = response.StatusCode
	return nil, problem
}

// Status is the HTTP status of a refusal, or 0 for any other error.
func Status(err error) int {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem.Status
	}
	return 0
}
