package faulty

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A Request is a POST as it arrived, whatever became of it.
type Request struct {
	Method string
	Path   string // as it was sent: still escaped, and with its query
	Header http.Header
	Body   []byte
	Time   time.Time
}

// An Effect is something that the provider really did.
type Effect struct {
	ID     string // "rec_N", counted from 1
	Order  string
	Amount int64  // 0 unless the request's amount was a whole number
	Key    string // the request's X-Ref header
	Time   time.Time

	amount json.RawMessage // as it was sent, to be echoed digit for digit
}

// order is all that is known of one order. The provider's mutex guards it.
type order struct {
	script   []Step
	always   *Step
	requests []arrival
	effects  []*Effect
	changed  chan struct{} // nil unless someone has waited
}

// An arrival is a Request with its header in one string. A map for each would
// have the garbage collector slow a long benchmark down.
type arrival struct {
	method, path, header, body string
	time                       time.Time
}

// Requests returns the POSTs that named order, oldest first.
func (p *Provider) Requests(order string) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests []Request
	for _, a := range p.order(order).requests {
		requests = append(requests, Request{a.method, a.path, unpackHeader(a.header), []byte(a.body), a.time})
	}
	return requests
}

// Effects counts the effects made for order, whether or not lookups show them yet.
func (p *Provider) Effects(order string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.order(order).effects)
}

// Ledger returns every effect, in the order in which they were made.
func (p *Provider) Ledger() []Effect {
	p.mu.Lock()
	defer p.mu.Unlock()
	ledger := make([]Effect, len(p.ledger))
	for i, effect := range p.ledger {
		ledger[i] = *effect
	}
	return ledger
}

// Lookups counts the lookups that asked for this order or key, or all lookups
// if it is "". A lookup by key is counted under the key alone.
func (p *Provider) Lookups(orderOrKey string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lookups[orderOrKey]
}

func (p *Provider) order(name string) *order {
	o := p.orders[name]
	if o == nil {
		o = &order{}
		p.orders[name] = o
	}
	return o
}

// receive records a request, and says what becomes of it.
func (p *Provider) receive(name string, a arrival) Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.order(name)
	o.requests = append(o.requests, a)
	o.announce()
	switch {
	case len(o.script) > 0:
		step := o.script[0]
		o.script = o.script[1:]
		return step
	case o.always != nil:
		return *o.always
	default:
		return p.fallback
	}
}

// commit makes the effect, and stores it under the key in use, if any.
func (p *Provider) commit(effect *Effect, use *keyUse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	effect.ID, effect.Time = "rec_"+strconv.Itoa(len(p.ledger)+1), time.Now()
	p.ledger = append(p.ledger, effect)
	if effect.Key != "" {
		p.byKey[effect.Key] = append(p.byKey[effect.Key], effect)
	}
	if use != nil {
		use.effect = effect
	}
	o := p.order(effect.Order)
	o.effects = append(o.effects, effect)
	o.announce()
}

func (o *order) nextChange() <-chan struct{} {
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return o.changed
}

func (o *order) announce() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

// packHeader is safe because HTTP allows no colon in a name, and no line
// break in a value.
func packHeader(header http.Header) string {
	var packed strings.Builder
	for name, values := range header {
		for _, value := range values {
			packed.WriteString(name + ":" + value + "\n")
		}
	}
	return packed.String()
}

func unpackHeader(packed string) http.Header {
	header := http.Header{}
	for line := range strings.Lines(packed) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		header.Add(name, value)
	}
	return header
}
