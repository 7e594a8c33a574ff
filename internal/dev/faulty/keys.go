package faulty

import (
	"net/http"
	"time"
)

// A keyUse is the first request that carried an Idempotency-Key.
type keyUse struct {
	body   string
	since  time.Time
	effect *Effect // nil while that request is in flight
}

// claimKey returns the answer that an earlier use of key dictates, or else a
// new use, which is nil if keys play no part.
func (p *Provider) claimKey(key, body string) (*keyUse, *answer) {
	if key == "" || p.options.KeepsKeys == 0 {
		return nil, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	use := p.keys[key]
	switch {
	case use == nil || time.Since(use.since) >= p.options.KeepsKeys:
		use = &keyUse{body: body, since: time.Now()}
		p.keys[key] = use
		return use, nil
	case use.body != body:
		return nil, &answer{http.StatusBadRequest, problem("idempotency_error", "This key was first used with another body.")}
	case use.effect == nil:
		return nil, &answer{http.StatusConflict, problem("in_flight", "A request with this key is still in flight.")}
	default:
		return nil, &answer{http.StatusOK, encode(use.effect.record())}
	}
}
