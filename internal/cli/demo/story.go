package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/text/terminal"
)

func (s *stage) tell(ctx context.Context) error {
	s.print("An agent refunds an order. The provider pays, and its reply is lost.")
	for i, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Without Semel: a plain retry", s.plainRetry},
		{"The provider takes an idempotency key", s.withKey},
		{"It takes no key but can be asked, and it commits late", s.withLookup},
		{"It offers neither", s.withNeither},
		{"The agent sends the same id with another amount", s.changedAmount},
		{"The customer really is owed a second refund", s.genuineSecond},
		{"A plan: the refund succeeds, and its notice fails", s.failedNotice},
		{"A person settles the refund that was in doubt", s.settle},
	} {
		s.print("\n%d. %s", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("scene %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *stage) plainRetry(ctx context.Context) error {
	s.provider.Script("1001", faulty.LoseReply)
	for try := 1; try <= 3; try++ {
		status, err := s.callProvider(ctx, refundArgs("1001", 1500))
		if err == nil {
			s.say("client", "try %d: %s", try, status)
			break
		}
		s.say("client", "try %d: no reply", try)
	}
	return s.records("1001", 2)
}

func (s *stage) withKey(ctx context.Context) error {
	s.provider.Script("1002", faulty.LoseReply)
	return errors.Join(s.publish(ctx, refund("1002", "refund_with_key")), s.records("1002", 1))
}

func (s *stage) withLookup(ctx context.Context) error {
	s.provider.Script("1003", faulty.Step{Drop: true, CommitDelay: time.Second})
	return errors.Join(s.publish(ctx, refund("1003", "refund_with_lookup")), s.records("1003", 1))
}

func (s *stage) withNeither(ctx context.Context) error {
	s.provider.Script("1004", faulty.LoseReply)
	first := refund("1004", "refund_with_neither")
	again := first
	again.ID += "-again"
	return errors.Join(s.publish(ctx, first), s.post(ctx, "plans again, and sends it as", again), s.records("1004", 1))
}

func (s *stage) changedAmount(ctx context.Context) error {
	changed := refund("1002", "refund_with_key")
	changed.Args = refundArgs("1002", 15000)
	err := s.post(ctx, "asks for 15000 as", changed)
	if apiclient.Status(err) != http.StatusConflict {
		return errors.Join(errors.New("the changed amount was not refused"), err)
	}
	s.say("semel", "conflict: %v", err)
	return s.records("1002", 1)
}

func (s *stage) genuineSecond(ctx context.Context) error {
	second := refund("1002", "refund_with_key")
	second.RepeatOf, second.ID = second.ID, second.ID+"-second"
	return errors.Join(s.post(ctx, "names "+second.RepeatOf+" in repeat_of, in", second), s.records("1002", 2))
}

func (s *stage) failedNotice(ctx context.Context) error {
	notice := func(to string) json.RawMessage { return fmt.Appendf(nil, `{"order":"notice-1005","to":%q}`, to) }
	s.provider.Script("notice-1005", faulty.RefuseWith(http.StatusUnprocessableEntity, `{"error":{"message":"no such mailbox"}}`, nil))
	view, err := s.submitPlan(ctx, intent.Plan{ID: "order-1005", Steps: []intent.Step{
		{Name: "refund", Tool: "refund_with_key", Args: refundArgs("1005", 1500)},
		{Name: "notify", Tool: "send_notice", Args: notice("custmer@example.test"), From: map[string]string{"refund": "refund.id"}},
	}})
	if err != nil {
		return err
	}
	s.showPlan(view)
	s.say("agent", "resumes the plan with a corrected address")
	view, err = s.resume(ctx, view.ID, intent.Resume{Replaces: intent.StepID(view.ID, "notify", 1), Args: notice("customer@example.test")})
	if err != nil {
		return err
	}
	s.showPlan(view)
	return errors.Join(s.records("1005", 1), s.records("notice-1005", 1))
}

func (s *stage) settle(ctx context.Context) error {
	id := refund("1004", "").ID
	view, err := s.read(ctx, id)
	if err != nil {
		return err
	}
	effects := s.effects("1004")
	if view.Case == nil || len(effects) == 0 {
		return fmt.Errorf("%s is %s, with no case or no payment to decide on", id, view.State)
	}
	s.say("finance", "finds %s in the provider's records, and decides %s: it happened", effects[0].ID, view.Case.ID)
	_, err = s.operator.Decide(ctx, view.Case.ID, intent.Decision{
		Decision: intent.Happened, Note: "it is in the provider's records", Result: fmt.Appendf(nil, `{"id":%q}`, effects[0].ID),
	})
	for _, id := range []string{id, id + "-again"} {
		if err == nil {
			view, err = s.read(ctx, id)
			s.show(view)
		}
	}
	return errors.Join(err, s.records("1004", 1))
}

func refund(order, tool string) intent.Intent {
	return intent.Intent{ID: "refund-" + order, Tool: tool, Args: refundArgs(order, 1500), Run: "ticket-" + order}
}

func refundArgs(order string, amount int) json.RawMessage {
	return fmt.Appendf(nil, `{"order":%q,"amount":%d}`, order, amount)
}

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
