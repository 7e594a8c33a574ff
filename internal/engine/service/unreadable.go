package service

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
)

// letterWithin bounds the work on one message, so that a silent database is noticed.
const letterWithin = 15 * time.Second

// Message returns an unreadable message, open or closed. It is of no tool, so an operator who is limited to some finds none.
func (s *Service) Message(ctx context.Context, actor access.Actor, id string) (*query.Message, error) {
	if err := access.CheckOperator(actor); err != nil {
		return nil, err
	}
	message, err := s.read.Message(ctx, id)
	if err == nil && (message == nil || !actor.SeesAllTools()) {
		return nil, notFound("unreadable message", id)
	}
	return message, err
}

// ClosedMessages lists the unreadable messages that were replayed or discarded, the last to be closed first.
func (s *Service) ClosedMessages(ctx context.Context, actor access.Actor, paging query.Paging) (page intent.Page[query.Message], err error) {
	if err := access.CheckOperator(actor); err != nil || !actor.SeesAllTools() {
		return page, err
	}
	return s.read.ClosedMessages(ctx, paging)
}

// revisitLetter replays or discards an unreadable message. It is closed last,
// so an interruption leaves it open, and admitting it again changes nothing.
func (b *bulk) revisitLetter(ctx context.Context, id string, dryRun bool) (intent.BulkItem, error) {
	switch {
	case b.action == intent.Recover || b.action == intent.Cancel || len(b.Args) > 0:
		return skip(id, "it is an unreadable message, not an intent"), nil
	case !b.actor.Holds(access.AdminRole):
		return skip(id, fmt.Sprintf("it needs the role %q", access.AdminRole)), nil
	}
	b.oneLetter.Lock()
	defer b.oneLetter.Unlock()
	ctx, cancel := context.WithTimeout(ctx, letterWithin)
	defer cancel()

	item, err := intent.BulkItem{ID: id, Action: intent.Discard, Why: "it is closed, and was never run"}, error(nil)
	if b.action == intent.Replay {
		item, err = b.readAgain(ctx, id, dryRun)
	}
	if err != nil || dryRun || item.Action == intent.Skip {
		return item, err
	}
	open, err := b.closeLetter(ctx, id, item.Why)
	if err == nil && !open && b.action == intent.Discard {
		item = skip(id, "another operator has just closed it")
	}
	return item, err
}

// closeLetter closes a message, and reports whether it was open. Its table is outside the ledger, so the entry of the audit trail
// comes first, under an id that a second try shares. The message is then closed in the name of whoever that entry names.
func (b *bulk) closeLetter(ctx context.Context, id, detail string) (open bool, err error) {
	letter, err := b.letters.Get(ctx, id)
	if err != nil {
		return false, err
	}
	unique := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", id, letter.ReceivedAt.UnixMicro(), b.action))
	act, err := executor.Do(ctx, b.executor, rules.RecordAct{Act: record.Act{Act: intent.Act{ID: fmt.Sprintf("act-%.11x", unique[:]),
		Operator: b.actor.Name, Action: string(b.action), Subject: id, Agent: letter.Agent, Note: b.Note, Detail: detail}}})
	if err != nil {
		return false, err
	}
	return b.letters.Close(ctx, id, b.action, act.Operator, act.Note)
}

func (b *bulk) readAgain(ctx context.Context, id string, dryRun bool) (intent.BulkItem, error) {
	letter, err := b.letters.Get(ctx, id)
	if err != nil {
		return intent.BulkItem{}, err
	}
	submission, why := parseFor(letter.Agent, letter.Body)
	if why != "" {
		return skip(id, "it is still unreadable: "+why), nil
	}
	var conflict *intent.Conflict
	if dryRun {
		conflict, err = b.predictConflict(ctx, letter.Agent, submission)
	} else {
		admission, admitErr := b.executor.Admit(ctx, letter.Agent, submission)
		conflict, err = admission.Conflict, admitErr
	}
	if conflict != nil {
		return skip(id, conflict.Message), err
	}
	return intent.BulkItem{ID: id, Action: intent.Replay, Why: fmt.Sprintf("it can now be read, and is admitted as %q", submission.ID())}, err
}

// parseFor reads a message that is to be recorded in an agent's name, or says why it cannot be.
func parseFor(agent string, message []byte) (submission intent.Submission, why string) {
	submission, err := intent.Parse(message)
	if err == nil {
		err = intent.CheckAgent(agent)
	}
	if err != nil {
		return submission, err.Error()
	}
	return submission, ""
}

func (s *Service) predictConflict(ctx context.Context, agent string, submission intent.Submission) (*intent.Conflict, error) {
	earlier, err := s.read.Claim(ctx, submission.ID())
	if earlier == nil {
		return nil, err
	}
	return earlier.Conflict(rules.NewAdmit(agent, submission).Claim()), nil
}
