package semel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
)

// ClientConfig sets up a [Client]. Conn and Agent are required.
type ClientConfig struct {
	// Conn should reconnect without limit. The client does not close it. It needs
	// only the agent's own subjects and an inbox, and no right to JetStream's API.
	Conn *nats.Conn
	// Agent is the name under which intents are recorded.
	Agent string
	// Namespace is the executors'. The default is "semel".
	Namespace string
}

// A Client submits one agent's intents and plans over NATS. It is safe for
// concurrent use, and holds nothing between calls, so it needs no closing.
//
// The OpenTelemetry span in a call's context goes with the intent, to its provider and its events.
//
// Its views are as brief as an event's: they have no Args, and ResultOmitted
// stands for a result of more than 256 KiB.
type Client struct {
	conn    *nats.Conn
	agent   string
	streams consumer.Streams
	waiters eventWaiters
}

// NewClient checks the configuration. It sends nothing.
func NewClient(config ClientConfig) (*Client, error) {
	if config.Conn == nil {
		return nil, errors.New("the ClientConfig has no Conn; give it a connection from nats.Connect")
	}
	namespace, err := checkSender(config.Agent, config.Namespace)
	if err != nil {
		return nil, err
	}
	c := &Client{conn: config.Conn, agent: config.Agent, streams: consumer.Streams{Namespace: namespace}}
	c.waiters.conn, c.waiters.subject = c.conn, c.streams.EventSubject(c.agent, ">")
	return c, nil
}

var senderNamespace = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

// checkSender returns the namespace, or its default.
func checkSender(agent, namespace string) (string, error) {
	if namespace = cmp.Or(namespace, "semel"); !senderNamespace.MatchString(namespace) {
		return "", fmt.Errorf("%.80q cannot be a namespace; give the one that the executors use, or none for semel", namespace)
	}
	return namespace, intent.CheckAgent(agent)
}

// Publish returns an intent's view once PostgreSQL has recorded it. It sends
// again, with backoff, until it hears so or ctx ends.
//
// If the id already stands for something else, the error is an
// [*intent.Conflict]. After the error of ctx the intent may still be recorded,
// and run: publish it again under the same id, never under a new one.
//
// SeenBefore is also set if the first answer was lost and a copy got the second.
func (c *Client) Publish(ctx context.Context, in intent.Intent) (*intent.View, error) {
	answer, err := submitUntil(ctx, c, in, untilRecorded)
	return answer.Intent, err
}

// Do publishes an intent and waits until it is at rest: final, dead, or waiting
// for a person. One that fails is a view, not an error, and its Next says what
// to do. Calling Do again with the same intent picks up where it stands.
//
// It outlasts missed events, restarts and a wiped broker, by sending again at
// gaps that grow to about 30 s. When ctx ends the intent goes on, and Do returns
// the error with the last view, which is nil if it never heard one.
func (c *Client) Do(ctx context.Context, in intent.Intent) (*intent.View, error) {
	answer, err := submitUntil(ctx, c, in, untilAtRest)
	return answer.Intent, err
}

// PublishPlan is [Client.Publish] for a plan.
func (c *Client) PublishPlan(ctx context.Context, plan intent.Plan) (*intent.PlanView, error) {
	answer, err := submitUntil(ctx, c, plan, untilRecorded)
	return answer.Plan, err
}

// DoPlan is [Client.Do] for a plan, which is at rest when it has ended or waits for a person.
func (c *Client) DoPlan(ctx context.Context, plan intent.Plan) (*intent.PlanView, error) {
	answer, err := submitUntil(ctx, c, plan, untilAtRest)
	return answer.Plan, err
}
