// Package faulty owns a payment-like HTTP provider, on loopback, that
// misbehaves to order and keeps the true record of what it did.
//
// A POST to any path makes an effect for the `order` of its JSON or form body
// (or its query), with that body's `amount`, and the X-Ref header as its key.
// GET /records?key=… and GET /records?order=… list effects.
package faulty

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const headerTimeout = time.Minute // for a client that connects and says nothing

// Options says how the provider behaves when it is not told to misbehave.
type Options struct {
	// KeepsKeys is how long an Idempotency-Key is honoured, from its first use.
	// If it is 0, the header is ignored.
	KeepsKeys time.Duration
	// Lag is how long an effect takes to show in lookups.
	Lag time.Duration
	// Latency is how long each request waits before it is handled.
	Latency time.Duration
	// Port is the loopback port to listen on. If it is 0, a free one is chosen.
	Port int
}

// Provider is a running provider. It is safe for concurrent use. It forgets
// nothing until it is closed, and a request costs the same however much it holds.
type Provider struct {
	options Options
	url     string
	server  *http.Server
	closed  chan struct{}
	busy    sync.WaitGroup // the listener, requests and late commits

	mu           sync.Mutex
	orders       map[string]*order
	fallback     Step
	ledger       []*Effect
	byKey        map[string][]*Effect
	keys         map[string]*keyUse
	lookups      map[string]int
	lookupAnswer *answer
}

// Start starts a provider on loopback.
func Start(options Options) (*Provider, error) {
	if options.KeepsKeys < 0 || options.Lag < 0 || options.Latency < 0 {
		return nil, errors.New("a provider's KeepsKeys, Lag and Latency cannot be negative: use 0 for none")
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", options.Port))
	if err != nil {
		return nil, fmt.Errorf("start the provider: %w", err)
	}
	p := &Provider{
		options: options,
		url:     "http://" + listener.Addr().String(),
		closed:  make(chan struct{}),
		orders:  map[string]*order{},
		byKey:   map[string][]*Effect{},
		keys:    map[string]*keyUse{},
		lookups: map[string]int{},
	}
	p.server = &http.Server{Handler: http.HandlerFunc(p.serve), ReadHeaderTimeout: headerTimeout}
	p.busy.Go(func() { _ = p.server.Serve(listener) }) // it ends only by Close
	return p, nil
}

// URL is the provider's address, with no trailing slash.
func (p *Provider) URL() string { return p.url }

// Close cuts every connection and abandons effects that are still held back.
// The records stay readable, and no longer change. It may be called again.
func (p *Provider) Close() {
	p.mu.Lock()
	if !p.isClosed() {
		close(p.closed)
	}
	p.mu.Unlock()
	_ = p.server.Close()
	p.busy.Wait()
}

func (p *Provider) isClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}

// Script says what becomes of the next requests for order, one step each. It
// replaces what is left of an earlier script.
func (p *Provider) Script(order string, steps ...Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.order(order).script = slices.Clone(steps)
}

// Always says what becomes of requests for order once its script has run out.
// The order "" stands for every order that has no Always of its own.
func (p *Provider) Always(order string, step Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if order == "" {
		p.fallback = step
		return
	}
	p.order(order).always = &step
}

// AnswerLookups gives every lookup this answer in place of the truth.
func (p *Provider) AnswerLookups(status int, body string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookupAnswer = &answer{status, body}
}

// AnswerLookupsTruly undoes AnswerLookups.
func (p *Provider) AnswerLookupsTruly() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookupAnswer = nil
}

// AwaitRequests blocks until at least n requests for order have arrived.
func (p *Provider) AwaitRequests(ctx context.Context, order string, n int) error {
	return p.await(ctx, order, n, "requests", countRequests)
}

// AwaitEffects blocks until at least n effects for order have been made.
func (p *Provider) AwaitEffects(ctx context.Context, order string, n int) error {
	return p.await(ctx, order, n, "effects", countEffects)
}

func countRequests(o *order) int { return len(o.requests) }
func countEffects(o *order) int  { return len(o.effects) }

func (p *Provider) await(ctx context.Context, name string, want int, what string, count func(*order) int) error {
	var cause error
	for {
		p.mu.Lock()
		o := p.order(name)
		have, changed := count(o), o.nextChange()
		p.mu.Unlock()
		if have >= want {
			return nil
		}
		if cause != nil {
			return fmt.Errorf("order %q has %d of %d %s: %w", name, have, want, what, cause)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			cause = ctx.Err()
		case <-p.closed:
			cause = errors.New("the provider was closed")
		}
	}
}
