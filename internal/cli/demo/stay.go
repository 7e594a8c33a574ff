package demo

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/text/terminal"
)

// pollEvery is how often the provider's books are read for news.
const pollEvery = 250 * time.Millisecond

// stay leaves work for a person, and then tells of each effect that their decisions have, until ctx ends.
func (s *stage) stay(ctx context.Context, link string, ready func(link string)) error {
	s.print("\nYour turn: three things wait for the finance lead")
	large, lost := refund("2001", "refund_with_key"), refund("2002", "refund_with_neither")
	large.Args, large.Reason = refundArgs("2001", 48000), "The sofa arrived with a broken frame. The carrier confirms the damage, and has collected it."
	lost.Reason = "The customer was charged for delivery twice."
	notice := intent.Intent{ID: "notice-2003", Tool: "send_notice", Args: json.RawMessage(`{"order":"notice-2003","to":"customer@example.test"}`)}
	s.provider.Script("2002", faulty.LoseReply)
	s.provider.Script(notice.ID, faulty.RefuseWith(http.StatusUnauthorized, `{"error":{"message":"the API key has expired"}}`, nil))
	for _, in := range []intent.Intent{large, lost, notice} {
		if err := s.post(ctx, "sends", in); err != nil {
			return err
		}
	}
	if err := s.records("2002", 1); err != nil {
		return err
	}
	told := len(s.provider.Ledger())
	s.print("\nThis link signs you in to the console. Ctrl-C ends the demo, and nothing is kept.\n\n   %s\n", link)
	ready(link)
	for books := time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-books:
		}
		for _, effect := range s.provider.Ledger()[told:] {
			s.say("provider", "%s: %s, which makes %s", effect.Order, effect.ID, terminal.Count(s.provider.Effects(effect.Order), "effect"))
			told++
		}
	}
}
