package intent

// HeaderReceipt is the NATS header by which a message asks for a [Receipt]. Its
// value is a token of 1 to 64 ASCII letters and digits. Any other is ignored.
const HeaderReceipt = "Semel-Receipt"

// A Receipt says what PostgreSQL has committed for one message, which
// JetStream's ack does not. It is published to NAMESPACE.receipts.AGENT.TOKEN,
// and may be lost: send the message again for another. Exactly one field is set.
type Receipt struct {
	// Intent and Plan are as brief as in an event.
	Intent   *View     `json:"intent,omitempty"`
	Plan     *PlanView `json:"plan,omitempty"`
	Conflict *Conflict `json:"conflict,omitempty"`
	// Unreadable is why the message became a dead letter.
	Unreadable string `json:"unreadable,omitempty"`
}
