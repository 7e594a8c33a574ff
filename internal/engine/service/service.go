// Package service is what any door can do for an actor: submit, read, wait,
// cancel, undo, decide, and act in bulk. It makes the permission checks that
// the rules do not, so that a door only translates.
//
// An error is an [*access.Refusal], an [*intent.Conflict], one for which
// [Unavailable] holds, that of the context, or a fault.
package service

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
)

// A Service is safe for concurrent use.
type Service struct {
	// PollEvery is how often a waiter looks for news that NATS may have lost. Set it before the first request.
	PollEvery time.Duration
	// Declare must be set before the first request of a worker or a guard.
	Declare Declarer

	executor     *executor.Executor
	read         *query.Reader
	letters      consumer.DeadLetters
	lateWaits    atomic.Int32
	waiters      atomic.Int64
	declarations declarations
}

// New returns a service on an executor, which the caller runs.
func New(e *executor.Executor, pool *pgxpool.Pool) *Service {
	return &Service{
		PollEvery: time.Second, executor: e, read: query.New(pool, e.Ledger(), e.Catalog()),
		letters: consumer.NewDeadLetters(pool, e.Catalog().Load().Namespace()),
	}
}

// Catalog is the executor's tools and callers, as they are now.
func (s *Service) Catalog() *catalog.Catalog { return s.executor.Catalog().Load() }

// Unavailable reports whether an error says only that the database is away or
// slow, or that the executor is stopping. The request is then safe to send again.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A broken connection, a lack of resources, a shutdown, or a former primary.
		return pgerrcode.IsConnectionException(pgErr.Code) || pgerrcode.IsInsufficientResources(pgErr.Code) ||
			pgerrcode.IsOperatorIntervention(pgErr.Code) || pgErr.Code == pgerrcode.ReadOnlySQLTransaction
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, executor.ErrUnavailable) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err)
}

// notFound reads the same for what does not exist and for what is another agent's.
func notFound(noun, id string) error {
	return access.Refuse(access.NotFound, "there is no %s %.500q", noun, id)
}
