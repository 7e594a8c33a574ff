//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// witnessCalm outlasts an executor's wait for the witness and its next sweep, so none still takes the witness to be away.
	witnessCalm = 2 * time.Second

	selectStanding = `SELECT CASE WHEN started = pg_postmaster_start_time() THEN state ELSE 'comparing' END, why, coalesce(stream, 'epoch'),
		EXISTS (SELECT FROM semel.unwitnessed WHERE acted_on) FROM semel.incarnation`
)

// awaitWitnessed waits until the database alone may forget, and that has held for calm. If it finds otherwise, it waits for witnessCalm.
func (r *run) awaitWitnessed(ctx context.Context, calm time.Duration) error {
	since := time.Now()
	return retry(ctx, "the witness to have every commit", func(ctx context.Context) error {
		if err := r.checkWitnessed(ctx); err != nil {
			since, calm = time.Now(), witnessCalm
			return err
		}
		if time.Since(since) < calm {
			return errors.New("it keeps falling behind")
		}
		return nil
	})
}

// checkWitnessed ends the run if calls have stopped for an admin, since no fault here should need one.
func (r *run) checkWitnessed(ctx context.Context) error {
	stream, err := r.broker.js.Stream(ctx, streams.Witness())
	if err != nil {
		return err
	}
	var state, why string
	var made time.Time
	var lacksCommits bool
	if err := r.pool.QueryRow(ctx, selectStanding).Scan(&state, &why, &made, &lacksCommits); err != nil {
		return err
	}
	switch {
	case state == "stopped":
		err := fmt.Errorf("calls have stopped for an admin: %s", why)
		r.abort(err)
		return err
	case state != "open":
		return fmt.Errorf("the database's state is %q", state)
	case !made.Equal(stream.CachedInfo().Created.Truncate(time.Microsecond)):
		return errors.New("the database knows only an earlier witness")
	case lacksCommits:
		return errors.New("it lacks commits that were acted on")
	}
	return nil
}
