package semeltest

import (
	"time"

	"github.com/semelhq/semel/internal/dev/faulty"
)

const keepsKeys = 24 * time.Hour

// A Provider is a payment-like HTTP service that keeps the true record of what it did.
//
// A POST to any path makes an effect for the "order" in its JSON or form body,
// and answers with a record that has an "id". The provider honors an
// Idempotency-Key header for 24 hours. GET /records?order=… answers
// {"data": [records]}, and so does ?key=… for requests with an X-Ref header.
type Provider struct{ real *faulty.Provider }

// URL is the provider's address, with no final slash.
func (p *Provider) URL() string { return p.real.URL() }

// Script says what becomes of the next requests for an order, one fault each.
// The requests after those succeed. It replaces what is left of an earlier script.
func (p *Provider) Script(order string, faults ...Fault) {
	steps := make([]faulty.Step, len(faults))
	for i, fault := range faults {
		steps[i] = fault.step
	}
	p.real.Script(order, steps...)
}

// Effects counts the effects that were made for an order.
func (p *Provider) Effects(order string) int { return p.real.Effects(order) }

// Requests counts the POSTs that named an order, whatever became of them.
func (p *Provider) Requests(order string) int { return len(p.real.Requests(order)) }

// A Fault is what becomes of one request. The zero value is a normal success.
type Fault struct{ step faulty.Step }

// LoseReply makes the effect, then cuts the connection.
func LoseReply() Fault { return Fault{faulty.LoseReply} }

// LoseRequest cuts the connection, and makes no effect.
func LoseRequest() Fault { return Fault{faulty.LoseRequest} }

// Refuse answers with this status, and makes no effect.
func Refuse(status int) Fault { return Fault{faulty.Refuse(status)} }

// CommitWhen cuts the connection at once, and makes the effect when gate is closed.
// It is the fault that makes "look, then send again" unsafe.
func CommitWhen(gate <-chan struct{}) Fault {
	return Fault{faulty.Step{CommitGate: gate, Drop: true}}
}
