package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// The binding is kept in the metadata of the stream of intents, so it comes and goes with that stream.
	ledgerKey   = "semel_ledger"
	databaseKey = "semel_database"
	// provisionalKey marks a claim that a rival's may still overwrite.
	provisionalKey = "semel_provisional"

	// claimWithin bounds the time from finding a stream unbound to having bound it. JetStream
	// cannot update a stream on a condition, so whoever meets a claim waits as long, and reads who won.
	claimWithin = 500 * time.Millisecond
)

// ErrOtherLedger marks an [ErrSettings] which says that the streams belong to another database.
var ErrOtherLedger = errors.New("the streams belong to another database")

// A Ledger is the database that records a namespace's intents. Two must never
// share the streams, because a copy of an intent would run in each.
type Ledger struct {
	// ID is the same in every restore and standby of the database.
	ID string `json:"id"`
	// Database says where it is, for people to read.
	Database string `json:"database"`
}

func (l Ledger) String() string {
	if l.Database == "" {
		return "the ledger " + l.ID
	}
	return fmt.Sprintf("the ledger %s in %s", l.ID, l.Database)
}

func ledgerOf(stream jetstream.Stream) Ledger {
	metadata := stream.CachedInfo().Config.Metadata
	return Ledger{ID: metadata[ledgerKey], Database: metadata[databaseKey]}
}

// addTo returns a stream's settings with the binding in them.
func (l Ledger) addTo(config jetstream.StreamConfig) jetstream.StreamConfig {
	if l.ID == "" {
		return config
	}
	if config.Metadata == nil {
		config.Metadata = map[string]string{}
	}
	config.Metadata[ledgerKey] = l.ID
	config.Metadata[databaseKey] = l.Database
	return config
}

// BoundTo returns the ledger that the streams are bound to. Its ID is empty if there is none.
func (s Streams) BoundTo(ctx context.Context, js jetstream.JetStream) (Ledger, error) {
	stream, err := s.readIntents(ctx, js)
	if err != nil {
		return Ledger{}, err
	}
	return ledgerOf(stream), nil
}

// Bind gives the streams to s.Ledger, whichever they were bound to, and even under Verify.
func (s Streams) Bind(ctx context.Context, js jetstream.JetStream) error {
	stream, err := s.readIntents(ctx, js)
	if err != nil {
		return err
	}
	return s.writeBinding(ctx, js, stream, false)
}

func (s Streams) readIntents(ctx context.Context, js jetstream.JetStream) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, s.Intents())
	if err != nil {
		return nil, s.explain("the stream "+s.Intents(), err)
	}
	return stream, nil
}

func (s Streams) writeBinding(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, provisional bool) error {
	config := s.Ledger.addTo(stream.CachedInfo().Config)
	delete(config.Metadata, provisionalKey)
	if provisional {
		config.Metadata[provisionalKey] = "true"
	}
	if _, err := js.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("binding the stream %s to its database (may this user publish to $JS.API.STREAM.UPDATE.*?): %w", s.Intents(), err)
	}
	return nil
}

// checkBinding refuses a stream that is bound to another ledger. It claims one that is unbound, except under Verify.
func (s Streams) checkBinding(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream) (err error) {
	unbound := ledgerOf(stream).ID == ""
	if s.Ledger.ID == "" || unbound && s.Verify {
		return nil
	}
	if unbound {
		if err := s.claim(ctx, js); err != nil {
			return err
		}
	}
	if unbound || isProvisional(stream) {
		stream, err = s.awaitWinner(ctx, js)
		if err != nil {
			return err
		}
	}
	if bound := ledgerOf(stream); bound.ID != s.Ledger.ID {
		return fmt.Errorf("%w: %w: %s is bound to %s, and this executor has %s; give each database its own namespace, "+
			"or stop the other's executors and run `semel streams bind`", ErrSettings, ErrOtherLedger, s.Intents(), bound, s.Ledger)
	}
	if isProvisional(stream) && !s.Verify {
		return s.writeBinding(ctx, js, stream, false)
	}
	return nil
}

func isProvisional(stream jetstream.Stream) bool {
	return stream.CachedInfo().Config.Metadata[provisionalKey] != ""
}

// claim binds the stream provisionally, unless a rival has done so.
func (s Streams) claim(ctx context.Context, js jetstream.JetStream) error {
	for {
		began := time.Now()
		stream, err := s.readIntents(ctx, js)
		if err != nil || ledgerOf(stream).ID != "" {
			return err
		}
		if time.Since(began) < claimWithin/2 { // An older answer is not acted on, since a rival may have won by now.
			return s.writeBinding(ctx, js, stream, true)
		}
	}
}

// awaitWinner reads the stream once every claim that has begun has ended.
func (s Streams) awaitWinner(ctx context.Context, js jetstream.JetStream) (jetstream.Stream, error) {
	sleep(ctx, claimWithin)
	stream, err := s.readIntents(ctx, js)
	if err == nil && ledgerOf(stream).ID == "" {
		return nil, fmt.Errorf("the stream %s was changed while it was being bound; try again", s.Intents())
	}
	return stream, err
}
