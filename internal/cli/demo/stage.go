package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/door/apiclient"
)

const agent = "support-bot"

// A stage is the parties to the story, who reach the executor by its real doors.
type stage struct {
	out             io.Writer
	provider        *faulty.Provider
	js              jetstream.JetStream
	streams         consumer.Streams
	agent, operator *apiclient.Client
}

func (s *stage) connect(url, agentToken, operatorToken string) (err error) {
	s.agent, err = apiclient.New(url, agentToken)
	if err == nil {
		s.operator, err = apiclient.New(url, operatorToken)
	}
	return err
}

func waitDeadline() time.Time { return time.Now().Add(storyWithin) }

// callProvider is a call as it is made without Semel.
func (s *stage) callProvider(ctx context.Context, body []byte) (status string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.provider.URL()+"/refunds", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	return response.Status, response.Body.Close()
}

// publish sends an intent through JetStream, and tells what became of it.
func (s *stage) publish(ctx context.Context, in intent.Intent) error {
	events, err := s.js.Conn().SubscribeSync(s.streams.EventSubject(agent, "intent.>"))
	if err != nil {
		return err
	}
	defer func() { _ = events.Unsubscribe() }() // the connection closes with the demo
	raw, _ := json.Marshal(in)                  // the story's arguments are valid JSON
	s.say("agent", "publishes %s", in.ID)
	if _, err := s.js.Publish(ctx, s.streams.IntentSubject(agent), raw); err != nil {
		return err
	}
	for {
		msg, err := events.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		var event struct{ Data intent.View }
		if json.Unmarshal(msg.Data, &event) == nil && event.Data.ID == in.ID && event.Data.AtRest() {
			explanation, err := s.agent.Explain(ctx, in.ID)
			if err == nil {
				s.showAttempts(explanation)
				s.show(&event.Data)
			}
			return err
		}
	}
}

// post sends an intent over HTTP, and tells what became of it.
func (s *stage) post(ctx context.Context, how string, in intent.Intent) error {
	raw, _ := json.Marshal(in)
	s.say("agent", "%s %s", how, in.ID)
	if _, err := s.agent.SubmitIntent(ctx, raw); err != nil {
		return err
	}
	view, err := s.read(ctx, in.ID)
	s.show(view)
	return err
}

func (s *stage) read(ctx context.Context, id string) (*intent.View, error) {
	return s.agent.Intent(ctx, id, waitDeadline())
}

func (s *stage) submitPlan(ctx context.Context, plan intent.Plan) (*intent.PlanView, error) {
	raw, _ := json.Marshal(plan)
	s.say("agent", "sends the plan %s", plan.ID)
	if _, err := s.agent.SubmitPlan(ctx, raw); err != nil {
		return nil, err
	}
	return s.agent.Plan(ctx, plan.ID, waitDeadline())
}

func (s *stage) resume(ctx context.Context, id string, resume intent.Resume) (*intent.PlanView, error) {
	if _, err := s.agent.ResumePlan(ctx, id, resume); err != nil {
		return nil, err
	}
	return s.agent.Plan(ctx, id, waitDeadline())
}
