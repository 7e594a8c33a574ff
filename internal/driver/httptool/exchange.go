package httptool

import (
	"context"
	"errors"
	"fmt"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/driver/transit"
	"github.com/semelhq/semel/internal/memory"
)

var (
	// errNotSent is wrapped only where it is certain that no byte of the request left this process.
	errNotSent = errors.New("not sent")
	// errRefused is wrapped where credentials were turned down before the request could be read.
	errRefused = errors.New("not let in")
)

// exchange puts a message on the wire at most once. Its errors are in its own
// words, since those of net/http quote URLs and whatever a server echoed.
func (p *pool) exchange(ctx context.Context, m *message) (*classifier.Response, error) {
	if why := transit.Over(ctx); why != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, why)
	}
	idle := p.take()
	if idle != nil {
		// A connection that died while idle, with nothing written to it, need not cost an attempt.
		response, err := p.roundTrip(ctx, idle, m)
		if !errors.Is(err, errNotSent) || transit.Over(ctx) != nil {
			return response, err
		}
	}
	c, err := p.dial(ctx)
	switch {
	case errors.Is(err, errRefused):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: no connection to %s: %s", errNotSent, p.origin.address, cause(ctx, err))
	}
	return p.roundTrip(ctx, c, m)
}

func (p *pool) roundTrip(ctx context.Context, c *conn, m *message) (*classifier.Response, error) {
	deadline, _ := ctx.Deadline()
	c.gate.open(deadline)
	stop := memory.CutWhenDone(ctx, c.drop)
	reusable := false
	defer func() {
		if stop() && reusable {
			p.put(c)
		} else {
			c.drop()
		}
	}()

	// A ClientConn follows no redirect and never sends a request again.
	raw, err := c.RoundTrip(m.request())
	if err == nil {
		defer func() { _ = raw.Body.Close() }()
	}
	switch refusal := c.secure.refusal(); {
	case err != nil && refusal != nil:
		return nil, refusal
	case c.gate.shutIfUnused(): // whatever came back was no answer to this request
		c.drop()
		return nil, fmt.Errorf("%w to %s: %s", errNotSent, p.origin.address, cause(ctx, err))
	case err != nil:
		return nil, fmt.Errorf("no reply from %s, which may have got the request: %s", p.origin.address, cause(ctx, err))
	}
	response, whole := reply.ReadHTTP(memory.From(ctx), raw, maxBody)
	reusable = whole && !raw.Close
	if !reusable {
		c.drop() // or closing the body might wait for the rest of it
	}
	return response, nil
}

func cause(ctx context.Context, err error) string { return transit.Cause(ctx, err, "HTTP") }
