package consumer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrSettings marks an error of [Streams.Ensure] that waiting will not cure.
// The rest of the error names the setting, and what to do about it.
var ErrSettings = errors.New("JetStream is not set up for Semel")

func settingsError(what string, faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s %s", ErrSettings, what, strings.Join(faults, ". It also "))
}

// publishingFaults lists why a publisher would not get an ack from the stream.
func publishingFaults(c *jetstream.StreamConfig, subject string) (faults []string) {
	if !slices.Contains(c.Subjects, subject) {
		faults = append(faults, fmt.Sprintf("does not have %s among its subjects; add it", subject))
	}
	if c.NoAck {
		faults = append(faults, "has no_ack, so no publisher learns that its message was stored; turn it off")
	}
	return faults
}

// streamFaults lists the ways in which the stream could lose an intent that it has acknowledged.
func streamFaults(c *jetstream.StreamConfig) (faults []string) {
	if c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0) {
		faults = append(faults, "has discard: old with max_msgs or max_bytes, which evicts intents that wait; set discard to new")
	}
	if c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject {
		faults = append(faults, "has max_msgs_per_subject, which evicts intents that wait; remove it, or set discard to new with discard_new_per_subject")
	}
	if c.MaxAge > 0 {
		faults = append(faults, fmt.Sprintf("has a max_age of %s, which deletes intents that wait; set it to 0", c.MaxAge))
	}
	if c.Storage == jetstream.MemoryStorage {
		faults = append(faults, "has storage: memory, which a restart empties; make it again with file storage")
	}
	if c.PersistMode == jetstream.AsyncPersistMode {
		faults = append(faults, "has persist_mode: async, which acknowledges intents before they are written; make it again with the default")
	}
	if c.Retention == jetstream.InterestPolicy {
		faults = append(faults, "has retention: interest, which drops intents while there is no consumer; make it again as a work queue")
	}
	if c.SubjectTransform != nil {
		faults = append(faults, "has a subject_transform, which changes the subject that names an intent's agent; remove it")
	}
	if c.AllowRollup {
		faults = append(faults, "has allow_rollup_hdrs, by which one agent can erase the intents of all; turn it off")
	}
	return faults
}

// consumerFaults lists the ways in which the consumer could pass over an intent.
func consumerFaults(c *jetstream.ConsumerConfig, subject string) (faults []string) {
	if c.AckPolicy != jetstream.AckExplicitPolicy {
		faults = append(faults, "has an ack_policy that lets go of intents before they are recorded; make it again with explicit acks")
	}
	if c.MaxDeliver > 0 {
		faults = append(faults, fmt.Sprintf("has a max_deliver of %d, which strands intents during an outage; set it to -1", c.MaxDeliver))
	}
	if c.DeliverPolicy != jetstream.DeliverAllPolicy {
		faults = append(faults, "has a deliver_policy that skips intents; make it again to deliver all")
	}
	if c.HeadersOnly {
		faults = append(faults, "has headers_only, which leaves the intents out; turn it off")
	}
	filters := c.FilterSubjects
	if c.FilterSubject != "" {
		filters = []string{c.FilterSubject}
	}
	if len(filters) > 0 && !slices.Contains(filters, subject) && !slices.Contains(filters, ">") {
		faults = append(faults, fmt.Sprintf("has a filter_subject that skips intents; remove it, or set it to %s", subject))
	}
	return faults
}
