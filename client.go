package semel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/door/natsclient"
	"github.com/semelhq/semel/internal/text/plainjson"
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
type Client struct{ nats natsclient.Client }

// NewClient checks the configuration. It sends nothing.
func NewClient(config ClientConfig) (*Client, error) {
	if config.Conn == nil {
		return nil, errors.New("the ClientConfig has no Conn; give it a connection from nats.Connect")
	}
	namespace, err := checkSender(config.Agent, config.Namespace)
	if err != nil {
		return nil, err
	}
	return &Client{natsclient.New(config.Conn, config.Agent, namespace)}, nil
}

var senderNamespace = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

// checkSender returns the namespace, or its default.
func checkSender(agent, namespace string) (string, error) {
	namespace = cmp.Or(namespace, "semel")
	if !senderNamespace.MatchString(namespace) {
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
	answer, err := submitUntil(ctx, c, in, natsclient.UntilRecorded)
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
	answer, err := submitUntil(ctx, c, in, natsclient.UntilAtRest)
	return answer.Intent, err
}

// PublishPlan is [Client.Publish] for a plan.
func (c *Client) PublishPlan(ctx context.Context, plan intent.Plan) (*intent.PlanView, error) {
	answer, err := submitUntil(ctx, c, plan, natsclient.UntilRecorded)
	return answer.Plan, err
}

// DoPlan is [Client.Do] for a plan, which is at rest when it has ended or waits for a person.
func (c *Client) DoPlan(ctx context.Context, plan intent.Plan) (*intent.PlanView, error) {
	answer, err := submitUntil(ctx, c, plan, natsclient.UntilAtRest)
	return answer.Plan, err
}

// Watch gives the agent's events from now on. The channel is closed when ctx
// ends or the connection is closed.
//
// An event may come twice, with the same ID, and out of order. Those published
// while the connection is away, or while the reader is 64 MiB behind, are missed.
// [Client.Do] misses no outcome, and the stream of events keeps them all.
func (c *Client) Watch(ctx context.Context) (<-chan intent.Event, error) { return c.nats.Watch(ctx) }

func submitUntil[S intent.Intent | intent.Plan](ctx context.Context, c *Client, value S, goal natsclient.Goal) (natsclient.Answer, error) {
	submission, err := encodeSubmission(value)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return natsclient.Answer{}, err
	}
	return c.nats.Submit(ctx, submission, goal)
}

// encodeSubmission returns an intent or plan as an executor will read it, or why that would refuse it.
func encodeSubmission[S intent.Intent | intent.Plan](value S) (intent.Submission, error) {
	var what, id string
	var texts []string
	switch v := any(value).(type) {
	case intent.Intent:
		what, id, texts = "intent", v.ID, []string{v.ID, v.Tool, v.Run, v.Reason, v.RepeatOf}
	case intent.Plan:
		what, id, texts = "plan", v.ID, []string{v.ID, v.Run, v.Reason}
		for _, step := range v.Steps {
			texts = append(texts, step.Name, step.Tool)
			for arg, source := range step.From {
				texts = append(texts, arg, source)
			}
		}
	}
	refuse := func(cause error) (intent.Submission, error) {
		return intent.Submission{}, fmt.Errorf("the %s %.80q was not sent: %w", what, id, cause)
	}
	// The encoder would replace invalid bytes, and two different ids could then become the same.
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return refuse(fmt.Errorf("%.80q is not valid UTF-8; encode bytes as hex or base64", text))
		}
	}
	body, err := plainjson.Marshal(value)
	if err != nil {
		return refuse(fmt.Errorf("its Args must be one JSON object, and its times before the year 10000: %w", err))
	}
	submission, err := intent.Parse(body)
	if err != nil {
		return refuse(err)
	}
	return submission, nil
}
