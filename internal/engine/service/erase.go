package service

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/internal/text/mention"
)

const (
	// eraseFor is how long one request goes on to new pages. eraseWithin ends one that a silent server holds up.
	eraseFor    = 5 * time.Second
	eraseWithin = 50 * time.Second
	// maxErasedValue is the longest value that an intent is about in full.
	maxErasedValue = 256
)

// Erase does as much of an erasure as fits in one request. Any request of it may be sent again.
func (s *Service) Erase(ctx context.Context, actor access.Actor, request intent.Erase) (intent.Erasure, error) {
	value, err := checkErase(actor, request)
	if err != nil {
		return intent.Erasure{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, eraseWithin)
	defer cancel()
	report, err := s.erase(bounded, actor, request, value)
	if err != nil && ctx.Err() == nil && (bounded.Err() != nil || errors.Is(err, ledger.ErrClosed)) {
		err = executor.ErrUnavailable
	}
	return report, err
}

func (s *Service) erase(ctx context.Context, actor access.Actor, request intent.Erase, value string) (intent.Erasure, error) {
	until := time.Now().Add(eraseFor)
	eraser, stages := s.executor.NewErasure(value, request.DryRun, until)
	at, err := readErasureCursor(request, len(stages))
	if err == nil && !request.DryRun {
		err = s.recordErasure(ctx, eraser, actor, request, at.run)
	}
	for err == nil {
		if at.after, err = stages[at.stage](ctx, at.after); at.after == "" {
			at.stage++
		}
		if at.stage == len(stages) {
			break
		}
		if eraser.IsFull() || time.Now().After(until) {
			eraser.Report.More, eraser.Report.Next = true, at.cursor(request)
			break
		}
	}
	return eraser.Report, err
}

// checkErase returns the value as intents have it.
func checkErase(actor access.Actor, request intent.Erase) (value string, err error) {
	if !actor.Holds(access.AdminRole) || !actor.SeesAllTools() {
		return "", access.Refuse(access.Forbidden, "an erasure needs the role %q, and an operator who is not limited to some tools", access.AdminRole)
	}
	values := record.AboutValues([]string{request.About})
	switch {
	case len(request.About) > maxErasedValue || !utf8.ValidString(request.About):
		return "", access.Refuse(access.Invalid, `"about" must be UTF-8 of at most %d bytes; give one id or address`, maxErasedValue)
	case len(values) == 0:
		return "", access.Refuse(access.Invalid, `"about" is empty; give the value to erase, such as a customer's id or address`)
	case len(values) > 1:
		return "", access.Refuse(access.Invalid, `"about" lists %d addresses; erase them one at a time`, len(values))
	case mention.Of(values[0]).In([]byte(request.Note)):
		return "", access.Refuse(access.Invalid, "the note has the value, and would keep it in the audit trail; name the request or ticket in its place")
	case request.DryRun:
		return values[0], access.CheckOptionalNote(request.Note)
	}
	return values[0], access.CheckNote(request.Note)
}

// recordErasure comes before any change, so an erasure that is cut short is on record too.
// The requests of one run share an entry, unless another person or another note goes on with its cursor.
func (s *Service) recordErasure(ctx context.Context, eraser *ledger.Eraser, actor access.Actor, request intent.Erase, run string) error {
	about := record.AboutMark(request.About)
	id := dedupe.NewMark("erasure", run, actor.Name, request.Note, string(about[:]))
	act, err := executor.Do(ctx, s.executor, rules.RecordAct{Act: record.Act{
		Act:   intent.Act{ID: fmt.Sprintf("act-%x", id[:]), Operator: actor.Name, Action: "erase", Note: request.Note},
		About: []dedupe.Mark{about},
	}})
	if err != nil || request.Cursor != "" {
		return err
	}
	return eraser.SendFirstNotice(ctx, act.At)
}

// An erasurePlace is how far an erasure has come.
type erasurePlace struct {
	// run is random, and the same for all of an erasure's requests.
	run   string
	stage int
	after string
}

// cursor has a checksum that ties it to its request. That of a dry run or another value would skip work.
func (p erasurePlace) cursor(request intent.Erase) string {
	about := record.AboutMark(request.About)
	sum := dedupe.NewMark("erasure", string(about[:]), fmt.Sprint(request.DryRun, p.stage), p.run, p.after)
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s %x %s", p.stage, p.run, sum[:8], p.after))
}

func readErasureCursor(request intent.Erase, stages int) (p erasurePlace, err error) {
	if request.Cursor == "" {
		return erasurePlace{run: rand.Text()}, nil
	}
	text, _ := base64.RawURLEncoding.DecodeString(request.Cursor) // The checksum finds any fault.
	stage, rest, _ := strings.Cut(string(text), " ")
	p.stage, _ = strconv.Atoi(stage)
	p.run, rest, _ = strings.Cut(rest, " ")
	_, p.after, _ = strings.Cut(rest, " ")
	if p.stage < 0 || p.stage >= stages || p.cursor(request) != request.Cursor {
		return p, access.Refuse(access.Invalid, `"cursor" is not the "next" of an answer to this same request; leave it out to begin again`)
	}
	return p, nil
}
