package semel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/gotool"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/pooler"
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

// An Executor records intents and calls their tools. It keeps no state that
// matters: any number may share a namespace, with one another and with
// `semel serve`, and any may be killed. It is safe for concurrent use.
type Executor struct {
	// given is the program's pool, and pool is the ledger's.
	given, pool *pgxpool.Pool
	engine      *engine.Engine
	log         zerolog.Logger
	// submitting is held for reading by each caller that uses the ledger's pool.
	submitting sync.RWMutex

	// toolPool is there while the executor runs. It connects only when a transactional tool asks.
	toolPool *pgxpool.Pool
	started  atomic.Bool
	// stopped is closed when Run returns, and failure is what it returned.
	stopped chan struct{}
	failure error
}

// NewExecutor checks the configuration, and reports all that is wrong with it.
// Nothing is sent to either server until [Executor.Run].
func NewExecutor(config Config) (*Executor, error) {
	problems := config.check()
	e := &Executor{given: config.Pool, log: config.Log, stopped: make(chan struct{})}
	tools, toolProblems := bindTools(config.Tools, gotool.Host{
		Namespace: config.Namespace, Pool: config.Pool, ToolPool: func() (*pgxpool.Pool, error) { return e.toolPool, nil },
	})
	spec := catalog.Spec{Namespace: config.Namespace, Tools: tools, Agents: config.Agents}
	for _, budget := range config.Budgets {
		spec.Budgets = append(spec.Budgets, &budget)
	}
	known := catalog.New(spec)
	problems = append(problems, toolProblems...)
	if len(problems) > 0 {
		return nil, errors.Join(append(problems, known.Check())...)
	}
	settings := e.poolSettings()
	pooler.Pin(settings, config.Namespace)
	streams := consumer.Streams{Namespace: config.Namespace, Replicas: config.Streams.Replicas, EventsFor: config.Streams.EventsFor, Verify: config.Streams.Verify,
		WitnessFor: config.Streams.WitnessFor, WitnessBytes: config.Streams.WitnessBytes, MaxBytes: config.Streams.MaxBytes}
	var err error
	e.pool, err = pgxpool.NewWithConfig(context.Background(), settings)
	if err != nil {
		return nil, err
	}
	runtime.AddCleanup(e, (*pgxpool.Pool).Close, e.pool) // Run closes it, but an executor may never run.
	e.engine, err = engine.New(engine.Config{
		Pool: e.pool, Conn: config.Conn, Streams: streams, Slots: config.Slots, PruneAfter: config.PruneAfter, Log: config.Log,
	}, known)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// poolSettings are the program's, for a pool that connects only when it is used.
func (e *Executor) poolSettings() *pgxpool.Config {
	settings := e.given.Config()
	settings.MinConns, settings.MinIdleConns = 0, 0
	return settings
}

// Run migrates the schema, makes the streams, and works until ctx ends. It then
// lets the calls in flight finish, records their outcomes, and returns nil. Wait
// for that before the program exits, or those calls are left in doubt.
//
// Both servers must answer at the start. Later outages are waited out.
// An executor runs once.
func (e *Executor) Run(ctx context.Context) (err error) {
	if e.started.Swap(true) {
		return errors.New("this executor has been run already; make another with NewExecutor")
	}
	defer func() {
		e.failure = err
		close(e.stopped)
		e.submitting.Lock() // Callers that wait read their last views first.
		defer e.submitting.Unlock()
		e.pool.Close()
	}()
	if err := e.prepare(ctx); err != nil {
		if errors.Is(err, ctx.Err()) {
			return nil
		}
		return err
	}
	e.toolPool, err = pgxpool.NewWithConfig(ctx, e.poolSettings())
	if err != nil {
		return err
	}
	if err := e.engine.Run(ctx); err != nil {
		go e.toolPool.Close() // Close waits for every connection, and a tool that never returns holds one.
		return err
	}
	e.toolPool.Close()
	return nil
}

// Ready is closed once the executor takes work. If Run fails first, it never is.
func (e *Executor) Ready() <-chan struct{} { return e.engine.Ready() }

func (e *Executor) prepare(ctx context.Context) error {
	risk := pooler.Risk(ctx, e.pool)
	if risk != "" {
		e.log.Warn().Msg(risk)
	}
	err := e.engine.Prepare(ctx, true)
	if err != nil && risk != "" {
		return fmt.Errorf("%w; %s", err, risk)
	}
	return err
}

var errExecutorStopped = errors.New("the executor has stopped; send the same id to another, or after a restart")

// Do is [Client.Do] for an agent in this process, with no trip through JetStream:
// it records an intent and waits until that is final, dead, or waits for a person.
// It may be called before [Executor.Run] is ready, and outlasts an outage of PostgreSQL.
//
// An intent that fails is a view, not an error. If the id already stands for
// something else, the error is an [*intent.Conflict]. If ctx ends or the executor
// stops, the intent goes on, and Do returns the error with the last view, which may
// be nil. Call it again with the same id, never with a new one.
func (e *Executor) Do(ctx context.Context, agent string, in intent.Intent) (*intent.View, error) {
	return doInProcess(ctx, e, agent, in, e.engine.Service.SubmitIntent)
}

// DoPlan is [Executor.Do] for a plan.
func (e *Executor) DoPlan(ctx context.Context, agent string, plan intent.Plan) (*intent.PlanView, error) {
	return doInProcess(ctx, e, agent, plan, e.engine.Service.SubmitPlan)
}

func doInProcess[S intent.Intent | intent.Plan, V interface{ AtRest() bool }](
	ctx context.Context, e *Executor, agent string, value S,
	submit func(context.Context, access.Actor, intent.Submission, service.Wait) (V, error),
) (view V, err error) {
	submission, err := encodeSubmission(value)
	if err := cmp.Or(err, intent.CheckAgent(agent)); err != nil {
		return view, err
	}
	e.submitting.RLock()
	defer e.submitting.RUnlock()
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
	for {
		select {
		case <-e.Ready():
		case <-e.stopped:
		case <-ctx.Done():
		}
		if err := e.interrupted(ctx); err != nil {
			return view, err
		}
		view, err = submit(ctx, access.Actor{Name: agent}, submission, service.Wait{For: service.Forever, Stop: e.stopped})
		switch {
		case err == nil && view.AtRest():
			return view, nil
		case err == nil:
			return view, e.interrupted(ctx)
		case !service.Unavailable(err):
			return view, err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-e.stopped:
		case <-ctx.Done():
		}
	}
}

// interrupted says why a caller cannot go on waiting, if it cannot.
func (e *Executor) interrupted(ctx context.Context) error {
	select {
	case <-e.stopped:
		if e.failure != nil {
			return fmt.Errorf("the executor has failed: %w", e.failure)
		}
		return cmp.Or(ctx.Err(), errExecutorStopped)
	default:
		return ctx.Err()
	}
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
