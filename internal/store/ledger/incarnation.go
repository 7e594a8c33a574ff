package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/internal/store/witness"
)

// The states of the table incarnation. Commands commit only while it is open.
const (
	stateNew       = "new"
	stateOpen      = "open"
	stateComparing = "comparing"
	// stateUnreadable ends by itself once the witness can be read, and stateStopped only when an admin accepts it.
	stateUnreadable = "unreadable"
	stateStopped    = "stopped"
	stateAccepted   = "accepted"
)

const (
	databaseID = `(SELECT oid FROM pg_database WHERE datname = current_database())`
	// isCurrent holds if the row was written by this run of the server, in this database, and has not been restored since. Every update must signRow.
	isCurrent = `coalesce(started = pg_postmaster_start_time() AND writer = xmin AND database = ` + databaseID + `, false)`
	signRow   = `started = pg_postmaster_start_time(), writer = pg_current_xact_id()::xid, database = ` + databaseID
	// presentState is what the row means now, whatever run of the server wrote it.
	presentState = `CASE WHEN state = 'new' OR ` + isCurrent + ` THEN state ELSE 'comparing' END`

	selectIncarnation = `SELECT ` + presentState + `, why, epoch, stream, through, repairer, accepted_by, note FROM {schema}.incarnation WHERE only_row`
	acceptLoss        = `UPDATE {schema}.incarnation SET state = 'accepted', accepted_by = $1, note = $2, repairer = 0, repair_until = NULL, ` + signRow + `
		WHERE state IN ('stopped', 'unreadable') AND ` + isCurrent
)

// errNotOpen says that the database has not been compared with the witness since it last started or was restored.
var errNotOpen = errors.New("the database is being compared with the witness")

// An incarnation is the row of the table of that name. It has no state while a restore has left that table empty.
type incarnation struct {
	state, why string
	epoch      witness.Epoch
	// The database has all that the stream made at this time holds, up to the place through.
	stream  time.Time
	through uint64

	repairer         int64
	acceptedBy, note string
}

func (in incarnation) isOpen() bool { return in.state == stateOpen }

// isAheadOf reports whether the stream has lost messages that it had at the checkpoint, as it can in a power cut.
func (in incarnation) isAheadOf(stream witness.State) bool {
	return stream.Made.Equal(in.stream) && stream.Last < in.through
}

// isStopped reports whether nothing will commit for more than a moment.
func (in incarnation) isStopped() bool {
	return in.state == stateStopped || in.state == stateUnreadable
}

func (in *incarnation) scan(row pgx.Row) error {
	var stream pgtype.Timestamptz
	err := row.Scan(&in.state, &in.why, &in.epoch, &stream, &in.through, &in.repairer, &in.acceptedBy, &in.note)
	in.stream = stream.Time
	if errors.Is(err, pgx.ErrNoRows) {
		*in = incarnation{}
		return nil
	}
	return err
}

func (l *Ledger) queueIncarnation(b *pgx.Batch, into *incarnation) {
	b.Queue(l.sql(selectIncarnation)).QueryRow(into.scan)
}

// Standing says whether the ledger takes commands.
type Standing struct {
	Open bool
	// Stopped says why it takes none until the witness can be read, or an admin accepts the loss. It is empty during a repair.
	Stopped string
	// Unwitnessed is how many commits were acted on that the witness still lacks, up to 256.
	Unwitnessed int
}

// Standing reads whether the ledger takes commands.
func (l *Ledger) Standing(ctx context.Context) (Standing, error) {
	in, commits, err := l.readIncarnation(ctx)
	standing := Standing{Open: in.isOpen(), Unwitnessed: commits.countActedOn()}
	if in.isStopped() {
		standing.Stopped = in.why
	}
	if err == nil && !in.isOpen() {
		l.wakeKeeper()
	}
	return standing, err
}

func (l *Ledger) readIncarnation(ctx context.Context) (in incarnation, commits unwitnessedCommits, err error) {
	reads := newPinnedBatch()
	l.queueIncarnation(reads, &in)
	l.queueUnwitnessed(reads, &commits)
	err = l.send(ctx, reads)
	return in, commits, err
}

// Accept lets a stopped ledger go on without what it may have lost. On any other it changes nothing.
func (l *Ledger) Accept(ctx context.Context, by, note string) error {
	b := &pgx.Batch{}
	b.Queue(l.sql(acceptLoss), by, note)
	err := l.send(ctx, b)
	l.wakeKeeper()
	return err
}
