package semel_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/tool"
)

// An executorSite is one namespace, with a counter that bump(by, seconds) raises.
// After its effect bump takes that long, and waits while the test holds the gate.
type executorSite struct {
	*teststack.Stack
	t    *testing.T
	ctx  context.Context
	pool *pgxpool.Pool
}

func newExecutorSite(t *testing.T) *executorSite {
	t.Parallel()
	s := &executorSite{Stack: teststack.Shared(t), t: t}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	s.ctx, s.pool = ctx, s.Pool(t)
	_, err := s.pool.Exec(ctx, s.fill(`CREATE SCHEMA {ns}; CREATE TABLE {ns}.counter AS SELECT 0::bigint AS n;
		CREATE FUNCTION {ns}.bump(by bigint, seconds float) RETURNS bigint LANGUAGE sql AS $$
			UPDATE {ns}.counter SET n = n + by;
			SELECT pg_sleep(seconds), pg_advisory_xact_lock_shared(hashtext('{ns}'));
			SELECT n FROM {ns}.counter $$`))
	s.must(err)
	return s
}

func (s *executorSite) fill(sql string) string { return strings.ReplaceAll(sql, "{ns}", s.Namespace) }

func (s *executorSite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *executorSite) number(query string) (n int) {
	s.t.Helper()
	s.must(s.pool.QueryRow(s.ctx, s.fill(query)).Scan(&n))
	return n
}

func (s *executorSite) counter() int { return s.number("SELECT n FROM {ns}.counter") }

// settled holds the counter to what is wanted, with nobody having been asked.
func (s *executorSite) settled(want int) {
	s.t.Helper()
	if got, cases := s.counter(), s.number("SELECT count(*) FROM {ns}.cases"); got != want || cases != 0 {
		s.t.Errorf("the counter is %d, and %d cases were opened; want %d and none", got, cases, want)
	}
}

// holdGate returns a function that waits until a call is at the gate, runs then, and opens it.
func (s *executorSite) holdGate() func(then func()) {
	tx, err := s.pool.Begin(s.ctx)
	s.must(err)
	s.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(s.ctx, s.fill("SELECT pg_advisory_xact_lock(hashtext('{ns}'))"))
	s.must(err)
	return func(then func()) {
		teststack.Eventually(s.t, "a call at the gate", func() bool {
			return s.number(fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE %d = ANY(pg_blocking_pids(pid))", tx.Conn().PgConn().PID())) > 0
		})
		then()
		s.must(tx.Rollback(s.ctx))
	}
}

// run starts an executor in this process. Stop waits for Run to return.
func (s *executorSite) run(config semel.Config) (e *semel.Executor, stop func()) {
	s.t.Helper()
	if config.Pool == nil {
		config.Pool = s.Pool(s.t)
	}
	config.Conn, config.Namespace = s.JetStream(s.t).Conn(), s.Namespace
	e, err := semel.NewExecutor(config)
	s.must(err)
	return e, s.background(e.Run)
}

func (s *executorSite) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := run(ctx); err != nil {
			s.t.Error(err)
		}
	}()
	stop = func() { cancel(); <-stopped }
	s.t.Cleanup(stop)
	return stop
}

func (s *executorSite) client() *semel.Client {
	client, err := semel.NewClient(semel.ClientConfig{Conn: s.JetStream(s.t).Conn(), Agent: "bot", Namespace: s.Namespace})
	s.must(err)
	return client
}

func (s *executorSite) do(e *semel.Executor, id, tool, args string) *intent.View {
	s.t.Helper()
	view, err := e.Do(s.ctx, "bot", intent.Intent{ID: id, Tool: tool, Args: []byte(args)})
	s.must(err)
	return view
}

// wantView looks for words in the result, the error and the case.
func wantView(t *testing.T, view *intent.View, state intent.State, attempts int, words string) {
	t.Helper()
	said := fmt.Sprintf("%s %v %v", view.Result, view.Error, view.Case)
	if view.State != state || view.Attempts != attempts || !strings.Contains(said, words) {
		t.Errorf("%s is %s after %d attempts: %.300s\nwant %s after %d, with %q", view.ID, view.State, view.Attempts, said, state, attempts, words)
	}
}

type bumpArgs struct {
	By int64 `json:"by"`
}

// asExecutor holds [executorOrders]. With it set, the test binary is an executor, which a test can kill or freeze.
const asExecutor = "SEMEL_TEST_EXECUTOR"

// executorOrders describe an executor with one tool, "t".
type executorOrders struct {
	// Kind is sql or tx, which bump the counter, or else keyed, lookup or bare, which pay.
	Kind                      string
	Database, NATS, Namespace string
	// Far is the provider, or the tool's database if that is not Semel's own.
	Far      string
	Attempts int
}

func (s *executorSite) orders(kind, far string, attempts int) executorOrders {
	return executorOrders{kind, s.DatabaseURL, s.NATSURL, s.Namespace, far, attempts}
}

func (s *executorSite) spawn(orders executorOrders) (process *os.Process, kill func()) {
	text, err := json.Marshal(orders)
	s.must(err)
	var log strings.Builder
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), asExecutor+"="+string(text)), &log
	_, err = cmd.StdinPipe()
	s.must(err)
	s.must(cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // it may have ended already
	s.t.Cleanup(func() {
		if kill(); log.Len() > 0 {
			s.t.Errorf("an executor said:\n%s", &log)
		}
	})
	return cmd.Process, kill
}

func beExecutor(text string) error {
	go func() { // the test holds the pipe, so this process never outlives it
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	var orders executorOrders
	if err := json.Unmarshal([]byte(text), &orders); err != nil {
		return err
	}
	return orders.run(context.Background())
}

func (o executorOrders) run(ctx context.Context) error {
	bump := "SELECT " + o.Namespace + ".bump($1, 0.004) AS n"
	if o.Kind == "sql" {
		database := "null"
		if o.Far != "" {
			database = `"` + o.Far + `"`
		}
		cfg, err := config.Parse("semel.yaml", fmt.Appendf(nil, `{database: %q, nats: %q, namespace: %s, listen: "127.0.0.1:0", slots: 8, tools: {t: {
			sql: {database: %s, query: %q, params: [args.by], rows: 1}, result: "response.body.rows[0].n",
			same_effect: false, timeout: 3s, retry: {attempts: %d, initial: 10ms, max: 50ms, after_lookup: 0}}}}`, o.Database, o.NATS, o.Namespace, database, bump, o.Attempts))
		if err != nil {
			return err
		}
		return server.Run(ctx, cfg, server.Options{})
	}

	t := o.payTool()
	if o.Kind == "tx" {
		f := semel.TxFunc[bumpArgs, int64]{Name: "t"}
		f.Call = func(ctx context.Context, tx pgx.Tx, _ intent.Call, args bumpArgs) (n int64, err error) {
			err = tx.QueryRow(ctx, bump, args.By).Scan(&n)
			return n, err
		}
		if o.Far != "" {
			var err error
			if f.Pool, err = pgxpool.New(ctx, o.Far); err != nil {
				return err
			}
			defer f.Pool.Close()
		}
		t = f.Tool()
	}
	t.Policy.Twins.Off, t.Contract.Timeout = true, 3*time.Second
	t.Contract.Retry.Attempts, t.Contract.Retry.Initial, t.Contract.Retry.Max, t.Contract.Retry.AfterLookup = o.Attempts, 10*time.Millisecond, 50*time.Millisecond, 0
	pool, err := pgxpool.New(ctx, o.Database)
	if err != nil {
		return err
	}
	defer pool.Close()
	conn, err := nats.Connect(o.NATS, nats.Timeout(time.Minute))
	if err != nil {
		return err
	}
	defer conn.Close()
	e, err := semel.NewExecutor(semel.Config{Pool: pool, Conn: conn, Namespace: o.Namespace, Slots: 8, Tools: []*tool.Tool{t}})
	if err != nil {
		return err
	}
	return e.Run(ctx)
}

func (o executorOrders) payTool() *tool.Tool {
	f := semel.Func[refundArgs, refundRecord]{Name: "t", Call: func(ctx context.Context, call intent.Call, args refundArgs) (refundRecord, error) {
		header := http.Header{"X-Ref": {call.Key}}
		if o.Kind == "keyed" {
			header.Set("Idempotency-Key", call.Key)
		}
		return postRefund(ctx, o.Far, header, args)
	}}
	switch o.Kind {
	case "keyed":
		f.Retention = time.Hour
	case "lookup":
		f.Lookup = func(ctx context.Context, call intent.Call, _ refundArgs) (refundRecord, bool, error) {
			return findRefund(ctx, o.Far, call.Key)
		}
	}
	t := f.Tool()
	if f.Lookup != nil {
		t.Contract.Lookup.Every = 10 * time.Millisecond
	}
	return t
}
