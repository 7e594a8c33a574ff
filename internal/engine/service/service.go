// Package service is what any door can do for an actor: submit, read, wait,
// cancel, undo, decide, and act in bulk. It makes the permission checks that
// the rules do not, so that a door only translates.
//
// An error is a [*rules.Refusal], an [*intent.Conflict], one for which
// [Unavailable] holds, that of the context, or a fault.
//
// It may import the public packages, internal/core/rules, internal/engine/executor,
// internal/store/query and internal/core/wire, and neither the configuration, CEL nor net/http.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
)

// Config sets up a [Service]. Only PollEvery may be left out.
type Config struct {
	Executor *executor.Executor
	Pool     *pgxpool.Pool
	Rules    *rules.Config
	// PollEvery is how often a waiter looks for news that NATS may have lost. The default is a second.
	PollEvery time.Duration
}

// A Service is safe for concurrent use.
type Service struct {
	executor  *executor.Executor
	rules     *rules.Config
	read      *query.Reader
	letters   consumer.DeadLetters
	pollEvery time.Duration
	owed      atomic.Int32
	waiters   atomic.Int64
}

// New returns a service on an executor, which the caller runs.
func New(config Config) *Service {
	return &Service{
		executor: config.Executor, rules: config.Rules, pollEvery: cmp.Or(config.PollEvery, time.Second),
		read:    query.New(config.Pool, config.Executor.Ledger(), config.Rules),
		letters: consumer.NewDeadLetters(config.Pool, config.Rules.Namespace),
	}
}

// CheckOperator refuses an agent. A door may call it before it reads a request.
func CheckOperator(actor rules.Actor) error {
	if !actor.Operator {
		return rules.Refuse(rules.Forbidden, "this is for operators, and %s is an agent; use an operator's token", actor.Name)
	}
	return nil
}

// CheckAgent refuses an operator, who could otherwise approve their own request.
func CheckAgent(actor rules.Actor) error {
	if actor.Operator {
		return rules.Refuse(rules.Forbidden, "only agents submit, and %s is an operator; use an agent's token", actor.Name)
	}
	return nil
}

// Unavailable reports whether an error says only that the database is away or
// slow, or that the executor is stopping. The request is then safe to send again.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A broken connection, a lack of resources, a shutdown, or a former primary.
		return strings.HasPrefix(pgErr.Code, "08") || strings.HasPrefix(pgErr.Code, "53") || strings.HasPrefix(pgErr.Code, "57") || pgErr.Code == "25006"
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, executor.ErrUnavailable) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err)
}

// do commits a command whose answer is a T.
func do[T any](ctx context.Context, s *Service, command rules.Command) (T, error) {
	return as[T](s.executor.Do(ctx, command))
}

func as[T any](given any, err error) (T, error) {
	answer, ok := given.(T)
	if err == nil && !ok {
		err = fmt.Errorf("a command answered with %T, not %T", given, answer)
	}
	return answer, err
}

// notFound reads the same for what does not exist and for what is another agent's.
func notFound(noun, id string) error {
	return rules.Refuse(rules.NotFound, "there is no %s %.500q", noun, id)
}
