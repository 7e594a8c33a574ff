package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/tool"
)

// maxGap bounds the wait before a retry, and before a first lookup. Neither is a promise of the provider's.
const maxGap = 5 * time.Second

// isolate is the configuration of a drill's executor. It names what is kept, so
// that no receiver, token, approval, limit or breaker can page anybody or hold a trial up.
func isolate(cfg *config.Config, declared *tool.Tool, driver tool.Driver) *config.Config {
	t := &tool.Tool{Name: declared.Name, Driver: driver, Contract: declared.Contract, Policy: tool.Policy{
		Validate: declared.Policy.Validate, Owner: declared.Policy.Owner, Twins: declared.Policy.Twins,
	}}
	// Each trial is a run, so trials are not each other's twins even where they name one charge.
	t.Policy.Twins.PerRun, t.Policy.Twins.RepeatNeedsApproval = true, false
	c := &t.Contract
	c.Retry.Max = min(c.Retry.Max, maxGap)
	if c.Lookup != nil {
		// A trial ends when its case opens, so that comes as soon as no lookup can bring a warrant.
		c.Lookup = &classifier.Lookup{Every: min(c.Lookup.Every, maxGap), EscalateAfter: time.Second}
		if c.SettlesWithin > 0 {
			c.Lookup.EscalateAfter = c.Timeout + maxGap
		}
	}
	if c.Webhook != nil {
		c.Webhook = &classifier.Webhook{EscalateAfter: min(c.Webhook.EscalateAfter, maxGap)}
	}
	return &config.Config{
		Database: cfg.Database, NATS: cfg.NATS, Namespace: cfg.Namespace, Secrets: cfg.Secrets, MCP: cfg.MCP, Webhooks: cfg.Webhooks,
		Slots: 64, Tools: map[string]*tool.Tool{t.Name: t},
	}
}

// listen takes a free port on loopback if the address is empty.
func listen(ctx context.Context, address string) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(address, "127.0.0.1:0"))
}

// serve runs an executor for as long as use takes.
func serve(ctx context.Context, listener net.Listener, cfg *config.Config, use func(ctx context.Context, agent, operator *apiclient.Client) error) error {
	callers := map[string]access.Actor{}
	var clients []*apiclient.Client
	for _, actor := range []access.Actor{{Name: agentName}, {Name: agentName, Operator: true, Roles: []string{access.AnyRole}}} {
		token := rand.Text()
		client, err := apiclient.New("http://"+listener.Addr().String(), token)
		if err != nil {
			return err
		}
		defer client.Close()
		callers[token], clients = actor, append(clients, client)
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	giveUp := time.AfterFunc(setUpWithin, stop)
	defer giveUp.Stop()
	used := fmt.Errorf("the drill's executor did not start within %s; check `database` and `nats`", formatDuration(setUpWithin))
	err := server.Run(serving, cfg, server.Options{Listener: listener, Callers: callers, Ready: func() {
		defer stop()
		if giveUp.Stop() {
			used = use(serving, clients[0], clients[1])
		}
	}})
	if ctx.Err() != nil {
		return errors.Join(ctx.Err(), err)
	} else if err != nil {
		return err
	}
	return used
}

// restWithin allows for a lost attempt, its settle time, and a slow lookup and retry after it.
func (d *Drill) restWithin() time.Duration {
	return 3*d.contract.Timeout + 3*d.contract.SettlesWithin + time.Minute
}

// follow waits until a task has ended or is left with a person, or has had time to.
func (d *Drill) follow(ctx context.Context, t *task) (*intent.Explanation, error) {
	view, err := d.operator.Intent(ctx, t.call.ID, time.Now().Add(d.restWithin()))
	if err == nil && view.Case != nil && d.contract.Lookup != nil {
		// Lookups go on under a case. One may yet find a request that was sent, or fence off one that was not.
		d.say("  %s is in doubt; its lookups have up to %s more.", t.call.ID, formatDuration(usualShow))
		err = poll(ctx, time.Now().Add(usualShow), func() (bool, error) {
			log := t.seen()
			view, err := d.operator.Intent(ctx, t.call.ID, time.Time{})
			return err == nil && (view.Case == nil || log.unrefused() == 0 && log.lookups > 1), err
		})
		if err == nil {
			_, err = d.operator.Intent(ctx, t.call.ID, time.Now().Add(d.restWithin()))
		}
	}
	if err != nil {
		return nil, err
	}
	return d.operator.Explain(ctx, t.call.ID)
}

// carryOut submits a task and follows it.
func (d *Drill) carryOut(ctx context.Context, t *task, repeatOf string) (*intent.Explanation, error) {
	if _, err := d.agent.SubmitIntent(ctx, d.submission(t.call, repeatOf)); err != nil {
		return nil, err
	}
	return d.follow(ctx, t)
}
