package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
)

const (
	// The gap between looks doubles from busyGap to idleGap while they find nothing.
	busyGap = 25 * time.Millisecond
	idleGap = time.Second
	// defaultLease is how long the rows of a relay that died wait for another.
	defaultLease = 5 * time.Second
	// quietFor is how long a batch waits with no confirmation before the next goes.
	quietFor = time.Second
	// passWithin frees the relay from a silent database, and stopWithin bounds the last pass.
	passWithin = 30 * time.Second
	stopWithin = 3 * time.Second
	// maxConfirmed bounds the ids that wait to be removed. The row of one that is dropped goes again.
	maxConfirmed = 64 * batchRows
	// maxOwnLeases outlasts a second lease, since a batch with unconfirmed rows takes quietFor.
	maxOwnLeases = 256
)

// A Door takes rows to admission.
type Door interface {
	// Open says why no row should be claimed now, if there is a reason.
	Open() error
	// Send offers rows in order, and calls confirm for each whose admission or dead
	// letter has committed: then or later, and from any goroutine. confirm never blocks.
	Send(ctx context.Context, rows []Row, confirm func(uuid.UUID)) error
}

// Config sets up a [Relay]. Pool, Schema and Door are required.
type Config struct {
	Pool   *pgxpool.Pool
	Schema string
	Door   Door
	// Lease is how long a row waits to go for the second time. The default is 5 s.
	Lease time.Duration
	Log   zerolog.Logger
}

// A Relay empties one outbox. Any number may run, though one sends at a time, and any may be
// killed: a row goes again until it is confirmed, and admission takes an id once.
type Relay struct {
	config  Config
	table   table
	trouble zerolog.Logger
	// ownLeases are the ends of the leases of rows that it has sent, and had no confirmation for. It does not wait for those, as other relays must.
	ownLeases []time.Time

	heard     chan struct{}
	mu        sync.Mutex
	confirmed map[uuid.UUID]bool
}

// NewRelay returns a relay, which does nothing until [Relay.Run].
func NewRelay(config Config) *Relay {
	config.Lease = cmp.Or(config.Lease, defaultLease)
	return &Relay{
		config: config, table: table{config.Pool, pgx.Identifier{config.Schema, "intake"}.Sanitize()},
		trouble: config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
		heard:   make(chan struct{}, 1), confirmed: map[uuid.UUID]bool{},
	}
}

// Run relays until ctx ends, and then gives the batch in hand up to 3 s. It
// outlasts outages. While there are no rows it runs one statement a second.
func (r *Relay) Run(ctx context.Context) {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopWithin, abandon) })()
	for gap := idleGap; ctx.Err() == nil; {
		claimed, err := r.pass(work)
		if err != nil && ctx.Err() == nil {
			r.trouble.Warn().Err(err).Msg("rows of the application's outbox may have to wait")
		}
		if claimed > 0 {
			gap = busyGap
			continue
		}
		select {
		case <-time.After(gap):
		case <-ctx.Done():
		}
		gap = min(2*gap, idleGap)
	}
}

// pass sends one batch, and removes whatever has been confirmed, however late.
func (r *Relay) pass(ctx context.Context) (claimed int, err error) {
	ctx, cancel := context.WithTimeout(ctx, passWithin)
	defer cancel()
	if err := cmp.Or(r.removeConfirmed(ctx), r.config.Door.Open()); err != nil {
		return 0, err
	}
	leased, err := r.table.claim(ctx, r.config.Lease, r.ownLeases)
	if err != nil || len(leased.rows) == 0 {
		return 0, err
	}
	rows := leased.rows
	err = r.config.Door.Send(ctx, rows, r.confirm)
	left := r.await(ctx, rows)
	if left > 0 {
		r.ownLeases = append(r.ownLeases, leased.ends...)
		r.ownLeases = r.ownLeases[max(len(r.ownLeases)-maxOwnLeases, 0):]
	}
	if left > 0 && err == nil {
		err = fmt.Errorf("%d of %d rows are not confirmed yet, and will go again; check that an executor runs in this namespace", left, len(rows))
	}
	return len(rows), errors.Join(err, r.removeConfirmed(ctx))
}

func (r *Relay) confirm(id uuid.UUID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.confirmed) < maxConfirmed {
		r.confirmed[id] = true
	}
	select {
	case r.heard <- struct{}{}:
	default:
	}
}

// await keeps the relay from running ahead of admission, and returns how many rows it gave up on.
func (r *Relay) await(ctx context.Context, rows []Row) int {
	left := slices.Clone(rows)
	quiet := time.NewTimer(quietFor)
	defer quiet.Stop()
	for {
		before := len(left)
		r.mu.Lock()
		left = slices.DeleteFunc(left, func(row Row) bool { return r.confirmed[row.ID] })
		r.mu.Unlock()
		if len(left) == 0 {
			return 0
		} else if len(left) < before {
			quiet.Reset(quietFor)
		}
		select {
		case <-r.heard:
		case <-quiet.C:
			return len(left)
		case <-ctx.Done():
			return len(left)
		}
	}
}

func (r *Relay) removeConfirmed(ctx context.Context) error {
	r.mu.Lock()
	ids := slices.Collect(maps.Keys(r.confirmed))
	r.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	if err := r.table.remove(ctx, ids); err != nil {
		return fmt.Errorf("removing confirmed rows: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		delete(r.confirmed, id)
	}
	return nil
}
