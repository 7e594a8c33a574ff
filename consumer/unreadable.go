package consumer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/outbox"
)

// The headers that say why a message is in the dead stream.
const (
	// HeaderID is the id of the dead intent or the dead letter.
	HeaderID = "Semel-Id"
	// HeaderCode is a dead intent's error code, or [intent.CodeUnreadable].
	HeaderCode = "Semel-Code"
	// HeaderReason says it in words, in up to 2 KiB.
	HeaderReason = "Semel-Reason"
)

const (
	// longestReason keeps a provider's words far from JetStream's 64 KiB for all headers.
	longestReason = 2 << 10
	// buryWithin frees the window from a connection that has gone silent.
	buryWithin = 10 * time.Second
)

// DeadMessage returns the outbox message that puts the original bytes of a dead
// intent, or of an unreadable message, in the dead stream.
func (s Streams) DeadMessage(agent, id string, code intent.Code, reason string, body []byte) outbox.Message {
	if len(reason) > longestReason {
		reason = strings.ToValidUTF8(reason[:longestReason], "")
	}
	return outbox.Message{
		Subject: s.DeadSubject(agent),
		Header:  map[string]string{HeaderID: id, HeaderCode: string(code), HeaderReason: reason},
		Body:    body,
	}
}

// A letter is an unreadable message on its way to the table.
type letter struct {
	DeadLetter
	message Message
	done    func(error)
}

// newDeadLetter gives every delivery of one message the same id. The time tells
// it from a message with the same sequence number in a stream that was wiped.
// A sender who waits for a receipt sends again, so those copies share an id too.
func newDeadLetter(msg *nats.Msg, m Message, cause error) (DeadLetter, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return DeadLetter{}, fmt.Errorf("reading the ack subject %q: %w", msg.Reply, err)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano()))
	if m.Receipt != "" {
		sum = sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", msg.Subject, m.Receipt, msg.Data))
	}
	return DeadLetter{
		ID:    fmt.Sprintf("%s~%x", intent.CodeUnreadable, sum[:16]),
		Agent: m.Agent, Subject: msg.Subject, Reason: cause.Error(),
		ReceivedAt: meta.Timestamp, Body: msg.Data,
	}, nil
}

// keepBurying records unreadable messages, as many to a commit as are waiting,
// while readable ones go on to admission.
func (c *Consumer) keepBurying(ctx context.Context, letters <-chan letter) {
	store := NewDeadLetters(c.config.Pool, c.config.Streams.Namespace)
	for {
		var batch []letter
		select {
		case first := <-letters:
			batch = append(batch, first)
		case <-ctx.Done():
			return
		}
		for range len(letters) {
			batch = append(batch, <-letters)
		}
		err := c.bury(ctx, store, batch)
		for _, l := range batch {
			if err == nil && c.config.Unreadable != nil {
				c.config.Unreadable(l.message, l.Reason)
			}
			l.done(err)
		}
	}
}

func (c *Consumer) bury(ctx context.Context, store DeadLetters, batch []letter) error {
	ctx, cancel := context.WithTimeout(ctx, buryWithin)
	defer cancel()
	letters := make([]DeadLetter, len(batch))
	for i, l := range batch {
		letters[i] = l.DeadLetter
	}
	msgs, err := store.Add(ctx, letters)
	if len(msgs) == 0 {
		return err
	}
	// The reason may quote the message, so it stays out of the log.
	c.unreadableLog.Warn().Int("messages", len(msgs)).Str("first_id", msgs[0].Header[HeaderID]).
		Msg("unreadable messages became dead letters; `semel dead list` says why")
	if c.config.Committed != nil {
		c.config.Committed(msgs)
	}
	return nil
}
