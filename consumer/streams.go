package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// durable is the consumer that all executors share.
	durable = "executors"
	// ackWait is how long the messages of an executor that died wait for another.
	ackWait = 8 * time.Second
	// leastDuplicateWindow is the server's minimum. It compares Nats-Msg-Id
	// alone, and would drop a changed intent that is owed a conflict.
	leastDuplicateWindow = 100 * time.Millisecond
	defaultEventsFor     = 7 * 24 * time.Hour
	defaultWitnessFor    = 72 * time.Hour
)

var (
	namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)
	tokenPattern     = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`)
)

// Streams names and makes a namespace's streams.
type Streams struct {
	// Namespace begins every subject and, in capitals, every stream's name.
	// It is also the PostgreSQL schema.
	Namespace string
	// Replicas is how many copies each stream has. With 0 a new stream has one,
	// and one that exists keeps what it has.
	Replicas int
	// Verify leaves making the streams and the consumer to an operator.
	Verify bool
	// EventsFor is how long events and the dead stream's messages are kept. With 0 a new stream keeps them for
	// 7 days, and one that exists for as long as it did.
	EventsFor time.Duration
	// Ledger is the database that the streams must be bound to. With no ID, the binding is neither made nor checked.
	Ledger Ledger
	// WitnessFor is how long the witness keeps a commit. With 0 a new stream keeps it for 72 hours, and one that exists for as long as it did.
	WitnessFor time.Duration
	// WitnessBytes is the size to which executors trim the witness. With 0 it is MaxBytes, or else 1 GiB.
	WitnessBytes int64
	// MaxBytes is each stream's max_bytes, which the server sets aside. The witness has WitnessBytes
	// in its place, if that is set too. With 0 a stream keeps the limit that it has, and a copy that has none gets a part of the store.
	MaxBytes int64
}

// Intents is the name of the stream that agents publish to.
func (s Streams) Intents() string { return strings.ToUpper(s.Namespace) + "_INTENTS" }

// Events is the name of the stream of events.
func (s Streams) Events() string { return strings.ToUpper(s.Namespace) + "_EVENTS" }

// Dead is the name of the stream of unreadable messages and dead intents.
func (s Streams) Dead() string { return strings.ToUpper(s.Namespace) + "_DEAD" }

// Witness is the name of the stream that has a copy of each commit.
func (s Streams) Witness() string { return strings.ToUpper(s.Namespace) + "_WITNESS" }

// WitnessSubject is where the witness takes one kind of message, or with ">" all.
func (s Streams) WitnessSubject(kind string) string { return s.Namespace + ".witness." + kind }

// IntentSubject is where an agent publishes.
func (s Streams) IntentSubject(agent string) string { return s.Namespace + ".intents." + agent }

// EventSubject is where an agent's events go. Rest is one or more tokens, or ">" for all.
func (s Streams) EventSubject(agent, rest string) string {
	return s.Namespace + ".events." + agent + "." + rest
}

// ReceiptSubject is where the receipt goes for an agent's message that carries this token.
func (s Streams) ReceiptSubject(agent, token string) string {
	return s.Namespace + ".receipts." + agent + "." + token
}

// DeadSubject is where an agent's unreadable messages and dead intents go.
func (s Streams) DeadSubject(agent string) string { return s.Namespace + ".dead." + agent }

// Ensure makes whichever of the four streams and the consumer "executors" are
// missing, and applies Replicas, the ages and MaxBytes to those that exist. Any number of
// executors may run it at once.
//
// It returns [ErrSettings] for a setting that would lose intents, and for
// streams that are bound to another ledger. Under Verify it
// changes nothing, and returns that also for what is missing, has too few
// replicas, or has another age or size.
func (s Streams) Ensure(ctx context.Context, js jetstream.JetStream) error {
	_, err := s.ensure(ctx, js)
	if errors.Is(err, errNoRoom) {
		// An earlier start may have made some of the streams with a larger MaxBytes, and those hold the room.
		_ = s.adjustAll(ctx, js) // It fails for the streams that are missing.
		_, err = s.ensure(ctx, js)
	}
	if err != nil {
		return err
	}
	if err := s.adjustAll(ctx, js); err != nil {
		return err
	}
	return s.limitCopies(ctx, js)
}

func (s Streams) checkNamespace() error {
	if !namespacePattern.MatchString(s.Namespace) {
		return fmt.Errorf(`%w: %.80q cannot be a namespace; use 1 to 63 letters, digits, "_" and "-"`, ErrSettings, s.Namespace)
	}
	return nil
}

// ensure changes nothing that exists, except to bind an unbound stream, so executors whose settings
// differ can all repeat it. It also returns the consumer's settings, if it got as far as reading them.
func (s Streams) ensure(ctx context.Context, js jetstream.JetStream) (*jetstream.ConsumerConfig, error) {
	if err := s.checkNamespace(); err != nil {
		return nil, err
	}
	// The streams that carry answers come first, so that no intent is taken before them.
	_, eventsErr := s.ensureStream(ctx, js, jetstream.StreamConfig{
		Name: s.Events(), Subjects: []string{s.Namespace + ".events.>"}, MaxAge: cmp.Or(s.EventsFor, defaultEventsFor),
	})
	_, deadErr := s.ensureStream(ctx, js, jetstream.StreamConfig{
		Name: s.Dead(), Subjects: []string{s.DeadSubject(">")}, MaxAge: cmp.Or(s.EventsFor, defaultEventsFor),
	})
	_, witnessErr := s.ensureStream(ctx, js, jetstream.StreamConfig{
		Name: s.Witness(), Subjects: []string{s.WitnessSubject(">")}, MaxAge: cmp.Or(s.WitnessFor, defaultWitnessFor),
	})
	consumer, err := s.ensureIntents(ctx, js)
	return consumer, cmp.Or(err, eventsErr, deadErr, witnessErr)
}

// remake is ensure, but waits for remakeAfter before it makes what may just have been deleted.
func (s Streams) remake(ctx context.Context, js jetstream.JetStream) (*jetstream.ConsumerConfig, error) {
	look := s
	look.Verify = true
	settings, err := look.ensure(ctx, js)
	if s.Verify || errors.Is(err, ErrOtherLedger) {
		return settings, err
	}
	if err == nil { // Looking binds nothing, and an older executor may have made the streams again.
		return s.ensureIntents(ctx, js)
	}
	if !errors.Is(err, ErrSettings) {
		return settings, err
	}
	sleep(ctx, remakeAfter)
	settings, err = s.ensure(ctx, js)
	if err != nil {
		return settings, err
	}
	return settings, s.limitCopies(ctx, js)
}

func (s Streams) ensureIntents(ctx context.Context, js jetstream.JetStream) (*jetstream.ConsumerConfig, error) {
	stream, err := s.ensureStream(ctx, js, s.Ledger.addTo(jetstream.StreamConfig{
		Name: s.Intents(), Subjects: []string{s.IntentSubject(">")},
		Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew, Duplicates: leastDuplicateWindow,
	}))
	if err != nil {
		return nil, err
	}
	if err := s.checkBinding(ctx, js, stream); err != nil {
		return nil, err
	}
	if err := settingsError("the stream "+s.Intents(), streamFaults(&stream.CachedInfo().Config)); err != nil {
		return nil, err
	}

	what := fmt.Sprintf("the consumer %q of %s", durable, s.Intents())
	consumer, err := stream.Consumer(ctx, durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		if s.Verify {
			return nil, settingsError(what, []string{"does not exist; create it as a durable pull consumer with explicit acks, or let Semel manage its streams"})
		}
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: durable, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
			MaxDeliver: -1, MaxAckPending: -1, // each executor's window is the bound
		})
		if err != nil {
			if theirs, again := stream.Consumer(ctx, durable); again == nil {
				consumer, err = theirs, nil
			}
		}
	}
	if errors.Is(err, jetstream.ErrNotPullConsumer) {
		return nil, settingsError(what, []string{"has a deliver_subject; make it again as a pull consumer"})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	config := &consumer.CachedInfo().Config
	return config, settingsError(what, consumerFaults(config, s.IntentSubject(">")))
}

func (s Streams) ensureStream(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig) (jetstream.Stream, error) {
	what, subject := "the stream "+want.Name, want.Subjects[0]
	stream, err := js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if s.Verify {
			return nil, settingsError(what, []string{fmt.Sprintf("does not exist; create it on the subject %s, or let Semel manage its streams", subject)})
		}
		want.Storage, want.Replicas, want.MaxBytes = jetstream.FileStorage, max(s.Replicas, 1), s.maxBytesOf(want.Name)
		stream, err = js.CreateStream(ctx, want)
		if err != nil {
			// Another executor may have won the race, which servers report in several ways.
			if theirs, again := js.Stream(ctx, want.Name); again == nil {
				stream, err = theirs, nil
			}
		}
	}
	if err != nil {
		return nil, s.explain(what, err)
	}
	return stream, settingsError(what, publishingFaults(&stream.CachedInfo().Config, subject))
}
