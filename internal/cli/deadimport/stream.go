// Package deadimport owns the reading of another consumer's dead-letter stream,
// and the mapping of its messages to intents. It changes nothing in NATS.
package deadimport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	requestTimeout = 10 * time.Second
	// clockSlack allows for the clocks of a cluster's servers.
	clockSlack = 5 * time.Second
)

// A Message is one dead letter.
type Message struct {
	Stream   string
	Sequence uint64
	Subject  string
	Header   nats.Header
	Data     []byte
	// Err says why an advisory could not be followed. The other fields are then the advisory's.
	Err error

	storedAt time.Time
}

// Place names the message for a person.
func (m *Message) Place() string { return fmt.Sprintf("%s #%d", m.Stream, m.Sequence) }

// Read gives visit each message that the stream holds at the start, or the one
// that it names if it is an advisory. It reads by sequence, since a consumer
// would empty a work queue, or be refused by it.
func Read(ctx context.Context, conn *nats.Conn, name string, visit func(m *Message, done, total int) error) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("there is no stream %q on this NATS server; check --stream and --nats", name)
	} else if err != nil {
		return fmt.Errorf("read the stream %q: %w", name, err)
	}
	state, seen := stream.CachedInfo().State, map[string]bool{}
	for next, done := max(state.FirstSeq, 1), 1; next <= state.LastSeq; done++ {
		m, err := get(ctx, conn, name, getRequest{Sequence: next, NextFor: ">"})
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && m.Sequence > state.LastSeq {
			break
		} else if err != nil {
			return fmt.Errorf("read %s #%d: %w", name, next, err)
		}
		next = m.Sequence + 1
		m, err = follow(ctx, conn, m)
		if err != nil {
			return err
		}
		if seen[m.Place()] { // each consumer that gave up has its own advisory
			continue
		}
		seen[m.Place()] = true
		if err := visit(m, done, int(state.Msgs)); err != nil {
			return err
		}
	}
	return nil
}

func follow(ctx context.Context, conn *nats.Conn, m *Message) (*Message, error) {
	var advisory struct {
		Type, Stream string
		Sequence     uint64 `json:"stream_seq"`
		Timestamp    time.Time
	}
	_ = json.Unmarshal(m.Data, &advisory) // most messages are no advisory
	switch kind, isAdvisory := strings.CutPrefix(advisory.Type, "io.nats.jetstream.advisory.v1."); {
	case !isAdvisory:
		return m, nil
	case kind != "max_deliver" && kind != "terminated":
		m.Err = fmt.Errorf("it is a %.40q advisory, which names no dead letter", kind)
		return m, nil
	case advisory.Sequence == 0 || advisory.Stream == "" || len(advisory.Stream) > 255 || strings.ContainsAny(advisory.Stream, ".*> \t\r\n"):
		m.Err = errors.New("it is an advisory that names no stream and sequence")
		return m, nil
	}
	named, err := get(ctx, conn, advisory.Stream, getRequest{Sequence: advisory.Sequence})
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound), errors.Is(err, jetstream.ErrStreamNotFound):
		m.Err = fmt.Errorf("it names %s #%d, which is no longer there", advisory.Stream, advisory.Sequence)
	case err != nil:
		return nil, fmt.Errorf("follow the advisory %s: %w", m.Place(), err)
	case !advisory.Timestamp.IsZero() && named.storedAt.After(advisory.Timestamp.Add(clockSlack)):
		m.Err = fmt.Errorf("it names %s, which is newer than the advisory; that stream has been made again since", named.Place())
	default:
		return named, nil
	}
	return m, nil
}

type getRequest struct {
	Sequence uint64 `json:"seq"`
	NextFor  string `json:"next_by_subj,omitempty"`
}

// get asks the stream's leader. The library would use a direct get where it can, which
// mixes the server's headers with the message's own: a dead letter often has a Nats-Sequence already.
func get(ctx context.Context, conn *nats.Conn, stream string, request getRequest) (*Message, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, _ := json.Marshal(request) // a number and a string
	reply, err := conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, body)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Error   *jetstream.APIError
		Message struct {
			Subject    string
			Seq        uint64
			Hdrs, Data []byte
			Time       time.Time
		}
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, answer.Error
	}
	stored := answer.Message
	header, _ := nats.DecodeHeadersMsg(stored.Hdrs) // a mapping that needs a header will say that it is missing
	return &Message{Stream: stream, Sequence: stored.Seq, Subject: stored.Subject, Header: header, Data: stored.Data, storedAt: stored.Time}, nil
}
