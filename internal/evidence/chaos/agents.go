//go:build unix

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

// senders is how many tasks are under way at once.
const senders = 384

var agentNames = []string{"billing", "support", "sales", "returns"}

// agents send each message again until they hear that it is recorded.
type agents struct {
	*stack
	tokens, published, posted atomic.Int64
	waiting                   sync.Map // a receipt's subject to its channel

	mu      sync.Mutex
	answers []audit.Answer
}

func newAgents(s *stack) (*agents, error) {
	a := &agents{stack: s}
	_, err := s.broker.js.Conn().Subscribe(streams.ReceiptSubject("*", "*"), func(m *nats.Msg) {
		if receipt, awaited := a.waiting.LoadAndDelete(m.Subject); awaited {
			receipt.(chan []byte) <- m.Data
		}
	})
	return a, err
}

func (a *agents) work(ctx context.Context, tasks <-chan task, done chan<- struct{}) error {
	for t := range tasks {
		var together errgroup.Group
		for _, m := range t.first {
			together.Go(func() error { return a.send(ctx, m) })
		}
		if err := together.Wait(); err != nil {
			return err
		}
		for _, m := range t.then {
			if err := a.send(ctx, m); err != nil {
				return err
			}
		}
		done <- struct{}{}
	}
	return nil
}

// A receipt is an answer, by either door.
type receipt struct {
	Intent, Plan, Conflict *view
}

func (a *agents) send(ctx context.Context, m message) error {
	var heard receipt
	// Every copy has the same token, so that a slow receipt still counts.
	door, token, reply := m.door, strconv.FormatInt(a.tokens.Add(1), 36), make(chan []byte, 1)
	a.waiting.Store(streams.ReceiptSubject(m.agent, token), reply)
	defer a.waiting.Delete(streams.ReceiptSubject(m.agent, token))
	err := retry(ctx, m.id+" to be recorded", func(ctx context.Context) error {
		if !m.http {
			return a.publish(ctx, m, token, reply, &heard)
		}
		door++
		return a.post(ctx, &a.executors[(door-1)%fleet], m, &heard)
	})
	if err != nil {
		return err
	}
	answer := audit.Answer{ID: m.id, Changed: m.changed, Conflict: heard.Conflict != nil}
	for _, v := range []*view{heard.Intent, heard.Plan} {
		if v != nil && v.ID == m.id {
			answer.Version, answer.State = v.Version, v.State
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answers = append(a.answers, answer)
	return nil
}

// publish waits for a receipt, and not for JetStream's ack, which a wipe makes worthless.
func (a *agents) publish(ctx context.Context, m message, token string, reply <-chan []byte, heard *receipt) error {
	a.published.Add(1)
	msg := &nats.Msg{Subject: streams.IntentSubject(m.agent), Data: m.body, Header: nats.Header{intent.HeaderReceipt: {token}}}
	if err := a.broker.js.Conn().PublishMsg(msg); err != nil {
		return err
	}
	select {
	case data := <-reply:
		return json.Unmarshal(data, heard)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *agents) post(ctx context.Context, e *executor, m message, heard *receipt) error {
	a.posted.Add(1)
	path, into := "/v1/intents", &heard.Intent
	if strings.HasPrefix(m.id, planPrefix) {
		path, into = "/v1/plans", &heard.Plan
	}
	status, body, err := a.call(ctx, e, http.MethodPost, path, m.agent, m.body)
	switch {
	case status == http.StatusConflict:
		heard.Conflict = &view{}
		return nil
	case err == nil:
		return json.Unmarshal(body, into)
	case status != 0 && status != http.StatusServiceUnavailable:
		a.abort(fmt.Errorf("%s was neither recorded nor told to come again: %w", m.id, err))
	}
	return err
}

// call gives an error for any status but a success. The status is 0 if no whole answer came.
func (s *stack) call(ctx context.Context, e *executor, method, path, agent string, body []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+e.address+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer loopback-token-of-" + agent}, "Content-Type": {"application/json"}}
	response, err := s.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	if err != nil {
		return 0, nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %.300q", response.Status, body)
	}
	return response.StatusCode, body, err
}
