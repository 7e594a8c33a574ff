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
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/tool"
)

// Config sets up an [Executor]. Only Pool and Conn are required.
type Config struct {
	// Pool reaches PostgreSQL 15 or later. Transactional tools get a second pool
	// with the same settings, so that they cannot keep outcomes from being recorded.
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
	// Verify leaves making and changing the streams and the consumer to an operator.
	// [Executor.Run] then fails if they are missing, or fall short of these options.
	Verify bool
}

func (c *Config) streams() consumer.Streams {
	return consumer.Streams{Namespace: c.Namespace, Replicas: c.Streams.Replicas, EventsFor: c.Streams.EventsFor, Verify: c.Streams.Verify}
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
