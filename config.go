package semel

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/gotool"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/tool"
)

// Config sets up an [Executor]. Only Pool and Conn are required.
type Config struct {
	// Pool reaches PostgreSQL 15 or later. The executor opens two pools with its settings
	// and hooks: one for the ledger, whose session settings it pins, and one for
	// transactional tools, so that they cannot keep outcomes from being recorded.
	// Behind PgBouncer in transaction mode, add default_query_exec_mode=cache_describe to its URL.
	Pool *pgxpool.Pool
	// Conn reaches NATS with JetStream. Make it with nats.MaxReconnects(-1), or it
	// gives up during a long outage. The executor closes neither Pool nor Conn.
	Conn *nats.Conn
	// Namespace is the schema, the subjects' prefix and, in capitals, the streams'. The default is "semel".
	Namespace string
	Tools     []*tool.Tool
	// Agents lists the tools that each agent may use, or "*". If it is nil, every
	// agent may use every tool. Give all executors of a namespace the same.
	Agents map[string][]string
	// Budgets bound what intents spend. Give the same to every executor that has one of their tools.
	Budgets []tool.Budget
	// Slots is how many calls may be in flight. The default is 256.
	Slots int
	// Streams says how the namespace's streams are kept.
	Streams StreamOptions
	// PruneAfter is how long finished work is kept whole in PostgreSQL. With 0 it is kept for good.
	PruneAfter time.Duration
	// Log is silent by default.
	Log zerolog.Logger
}

// StreamOptions are applied when an executor starts, to streams that exist too.
// A zero leaves those as they are.
type StreamOptions struct {
	// Replicas is how many copies each stream has, up to 5. A new stream has 1 by default.
	Replicas int
	// EventsFor is how long events are kept. A new stream keeps them for 7 days by default.
	EventsFor time.Duration
	// WitnessFor is how long the witness keeps the copy of a commit, and so how old a backup it can repair. A new stream has 72 hours by default.
	WitnessFor time.Duration
	// WitnessBytes is the size to which the witness is trimmed. The default is MaxBytes, or else 1 GiB.
	WitnessBytes int64
	// MaxBytes is each stream's max_bytes, which some accounts demand, and at least 1 MiB. The witness
	// has WitnessBytes in its place, if that is set too. A new stream has no limit by default.
	MaxBytes int64
	// Verify leaves making and changing the streams and the consumer to an operator.
	// [Executor.Run] then fails if they are missing, or fall short of these options.
	Verify bool
}

// check fills in the defaults, and lists every problem but those of the tools.
func (c *Config) check() (problems []error) {
	c.Namespace, c.Slots = cmp.Or(c.Namespace, "semel"), cmp.Or(c.Slots, engine.DefaultSlots)
	if c.Pool == nil {
		problems = append(problems, errors.New("Config.Pool is nil; make one with pgxpool.New"))
	}
	if c.Conn == nil {
		problems = append(problems, errors.New("Config.Conn is nil; make one with nats.Connect"))
	}
	if err := catalog.CheckNamespace(c.Namespace); err != nil {
		problems = append(problems, fmt.Errorf("Config.Namespace cannot be %q; %w", c.Namespace, err))
	}
	if c.Slots < 0 || c.Slots > engine.MaxSlots {
		problems = append(problems, fmt.Errorf("Config.Slots is %d; use 1 to %d, or 0 for the default", c.Slots, engine.MaxSlots))
	}
	if c.Streams.Replicas < 0 || c.Streams.Replicas > engine.MaxReplicas {
		problems = append(problems, fmt.Errorf("Config.Streams.Replicas is %d; use 1 to %d, or 0 for the default", c.Streams.Replicas, engine.MaxReplicas))
	}
	if c.Streams.EventsFor < 0 {
		problems = append(problems, fmt.Errorf("Config.Streams.EventsFor is %s; use a time such as 24 * time.Hour, or 0 for the default", c.Streams.EventsFor))
	}
	if c.Streams.WitnessFor < 0 || c.Streams.WitnessBytes < 0 {
		problems = append(problems, errors.New("Config.Streams.WitnessFor or WitnessBytes is negative; use 0 for the default"))
	}
	if c.Streams.MaxBytes != 0 && c.Streams.MaxBytes < consumer.MinMaxBytes {
		problems = append(problems, fmt.Errorf("Config.Streams.MaxBytes is %d; use at least %d, or 0 for no limit", c.Streams.MaxBytes, consumer.MinMaxBytes))
	}
	if c.PruneAfter < 0 {
		problems = append(problems, fmt.Errorf("Config.PruneAfter is %s; use a time such as 720 * time.Hour, or 0 to keep everything", c.PruneAfter))
	}
	for name := range c.Agents {
		if err := intent.CheckAgent(name); err != nil {
			problems = append(problems, fmt.Errorf("Config.Agents: %w", err))
		}
	}
	return problems
}

// bindTools returns copies of the tools that are fitted to one executor, with their defaults filled in.
func bindTools(given []*tool.Tool, host gotool.Host) (tools map[string]*tool.Tool, problems []error) {
	tools = map[string]*tool.Tool{}
	for i, original := range given {
		if original == nil {
			problems = append(problems, fmt.Errorf("Config.Tools[%d] is nil; remove it", i))
			continue
		}
		t := *original
		if driver, ok := t.Driver.(gotool.Binder); ok {
			if err := driver.Bind(&t, host); err != nil {
				problems = append(problems, fmt.Errorf("the tool %q: %w", t.Name, err))
			}
		}
		if tools[t.Name] != nil {
			problems = append(problems, fmt.Errorf("the tool %q: two tools have this name; rename one", t.Name))
		}
		fillDefaults(&t.Policy)
		tools[t.Name] = &t
	}
	return tools, problems
}

// fillDefaults fills in the parts of a policy that a struct literal leaves at zero.
func fillDefaults(p *tool.Policy) {
	defaults := tool.New("", nil).Policy
	p.Owner.Role = cmp.Or(p.Owner.Role, defaults.Owner.Role)
	p.Owner.ReviewWithin = cmp.Or(p.Owner.ReviewWithin, defaults.Owner.ReviewWithin)
	p.Twins.Within = cmp.Or(p.Twins.Within, defaults.Twins.Within)
	if p.Breaker.After > 0 {
		p.Breaker.Probe = cmp.Or(p.Breaker.Probe, defaults.Breaker.Probe)
	}
	if p.Approval != nil {
		approval := *p.Approval
		approval.ValidFor = cmp.Or(approval.ValidFor, 24*time.Hour)
		p.Approval = &approval
	}
}
