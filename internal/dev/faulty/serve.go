package faulty

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const maxBodyBytes = 8 << 20 // well above the largest intent

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	if !p.enter() {
		cutConnection()
	}
	defer p.busy.Done()
	switch {
	case r.Method == http.MethodPost:
		p.servePost(w, r)
	case r.Method == http.MethodGet && r.URL.Path == "/records":
		p.serveLookup(w, r)
	default:
		answer{http.StatusNotFound, problem("not_found", "POST to any path, or GET /records.")}.write(w)
	}
}

// enter counts a request as under way, unless Close is already waiting.
func (p *Provider) enter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return false
	}
	p.busy.Add(1)
	return true
}

func (p *Provider) servePost(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		answer{http.StatusRequestEntityTooLarge, problem("too_large", "A body may have up to 8 MiB.")}.write(w)
		return
	}
	if err != nil {
		cutConnection()
	}
	effect := readEffect(r, body)
	request := arrival{r.Method, r.RequestURI, packHeader(r.Header), string(body), time.Now()}
	step := p.receive(effect.Order, request)
	if !p.pause(p.options.Latency, nil) {
		cutConnection()
	}

	reply := answer{http.StatusOK, "{}"} // a success that is a lie, unless replaced
	if !step.NoEffect {
		reply = p.apply(step, effect, r.Header.Get("Idempotency-Key"), request.body)
	}
	if step.Hang || step.ReplyGate != nil {
		select {
		case <-step.ReplyGate:
		case <-r.Context().Done():
			cutConnection()
		case <-p.closed:
			cutConnection()
		}
	}
	if step.Drop {
		cutConnection()
	}
	if step.Status != 0 {
		reply = answer{step.Status, step.Body}
	}
	for name, values := range step.Header {
		for _, value := range values {
			w.Header().Add(name, value)
		}
	}
	reply.write(w)
}

// apply takes a request through the keys to the books. It returns the true
// answer, unless the step has no use for one.
func (p *Provider) apply(step Step, effect *Effect, key, body string) answer {
	use, earlier := p.claimKey(key, body)
	if earlier != nil {
		return *earlier
	}
	commit := func() bool {
		open := p.pause(step.CommitDelay, step.CommitGate)
		if open {
			p.commit(effect, use)
		}
		return open
	}
	if step.commitsLate() && (step.Drop || step.Status != 0) {
		p.busy.Go(func() { commit() })
		return answer{}
	}
	if !commit() {
		cutConnection()
	}
	return answer{http.StatusOK, encode(effect.record())}
}

func (p *Provider) serveLookup(w http.ResponseWriter, r *http.Request) {
	if !p.pause(p.options.Latency, nil) {
		cutConnection()
	}
	query := r.URL.Query()
	p.lookUp(query.Get("order"), query.Get("key")).write(w)
}

func (p *Provider) lookUp(order, key string) answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range map[string]bool{"": true, order: true, key: true} {
		p.lookups[name]++
	}
	var effects []*Effect
	switch {
	case p.lookupAnswer != nil:
		return *p.lookupAnswer
	case key != "":
		effects = p.byKey[key]
	case order != "":
		effects = p.order(order).effects
	default:
		return answer{http.StatusBadRequest, problem("invalid_request", "Ask for ?key= or ?order=.")}
	}
	visible := []record{}
	for _, effect := range effects {
		if time.Since(effect.Time) >= p.options.Lag && (order == "" || effect.Order == order) {
			visible = append(visible, effect.record())
		}
	}
	return answer{http.StatusOK, encode(map[string]any{"data": visible, "has_more": false})}
}

// pause waits out delay and then gate, if any. It is false if Close came first.
func (p *Provider) pause(delay time.Duration, gate <-chan struct{}) bool {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-p.closed:
		}
	}
	if gate != nil {
		select {
		case <-gate:
		case <-p.closed:
		}
	}
	return !p.isClosed()
}

// cutConnection ends the handler, and has net/http close the connection in silence.
func cutConnection() { panic(http.ErrAbortHandler) }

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
