// Package webhook owns the events that a tool's provider sends: it checks their
// signatures, and has package reply read them as it reads a lookup's response.
package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/semelhq/semel/internal/driver/reply"
)

// maxText bounds an event once it is in UTF-8, in which a byte of another charset may take three.
const maxText = 3 << 20

// ErrSignature is wrapped by the error for an event that the provider has not provably sent just now.
var ErrSignature = errors.New("the signature is refused")

// A Receiver reads the events of one tool. It is safe for concurrent use.
type Receiver struct {
	Verify Verifier
	Reader reply.EventReader
}

// Read checks an event's signature, and only then looks at its body.
func (r *Receiver) Read(header http.Header, body []byte, now time.Time) (reply.Event, error) {
	if err := r.Verify(header, body, now); err != nil {
		return reply.Event{}, fmt.Errorf("%w: %w", ErrSignature, err)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return reply.Event{}, errors.New("the event's body is empty; have the provider send JSON")
	}
	event := reply.FromHTTP(&http.Response{Header: header}, body, false, maxText)
	if _, err := event.Text(); err != nil {
		return reply.Event{}, errors.New("the event's body is not text in the charset that it declares; have the provider send JSON in UTF-8")
	}
	if _, err := event.JSON(); err != nil {
		return reply.Event{}, errors.New("the event's body is not JSON; have the provider send JSON")
	}
	return r.Reader.Read(event), nil
}
