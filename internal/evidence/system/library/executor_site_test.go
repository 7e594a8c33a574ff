package library_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/tool"
)

// An executorSite is one namespace, with a counter that bump(by, seconds) raises.
// After its effect bump takes that long, and waits while the test holds the gate.
type executorSite struct {
	*testsite.Site
	ctx context.Context
}

func newExecutorSite(t *testing.T) *executorSite {
	t.Parallel()
	s := &executorSite{testsite.Unmigrated(t, teststack.Shared(t)), within(t, 3*time.Minute)}
	s.Exec(`CREATE SCHEMA {schema}; CREATE TABLE {schema}.counter AS SELECT 0::bigint AS n;
		CREATE FUNCTION {schema}.bump(by bigint, seconds float) RETURNS bigint LANGUAGE sql AS $$
			UPDATE {schema}.counter SET n = n + by;
			SELECT pg_sleep(seconds), pg_advisory_xact_lock_shared(hashtext('{schema}'));
			SELECT n FROM {schema}.counter $$`)
	return s
}

func (s *executorSite) counter() int { return s.Number("SELECT n FROM {schema}.counter") }

// settled holds the counter to what is wanted, with nobody having been asked.
func (s *executorSite) settled(want int) {
	s.T.Helper()
	if got, cases := s.counter(), s.Number("SELECT count(*) FROM {schema}.cases"); got != want || cases != 0 {
		s.T.Errorf("the counter is %d, and %d cases were opened; want %d and none", got, cases, want)
	}
}

// holdGate returns a function that waits until a call is at the gate, runs then, and opens it.
func (s *executorSite) holdGate() func(then func()) {
	tx, err := s.DB.Begin(s.ctx)
	must.NoError(s.T, err)
	s.T.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(s.ctx, s.Expand("SELECT pg_advisory_xact_lock(hashtext('{schema}'))"))
	must.NoError(s.T, err)
	return func(then func()) {
		teststack.Eventually(s.T, "a call at the gate", func() bool {
			return s.Number(fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE %d = ANY(pg_blocking_pids(pid))", tx.Conn().PgConn().PID())) > 0
		})
		then()
		must.NoError(s.T, tx.Rollback(s.ctx))
	}
}

// run starts an executor in this process. Stop waits for Run to return.
func (s *executorSite) run(config semel.Config) (e *semel.Executor, stop func()) {
	s.T.Helper()
	if config.Pool == nil {
		config.Pool = s.Pool(s.T)
	}
	config.Conn, config.Namespace = s.JetStream(s.T).Conn(), s.Namespace
	e, err := semel.NewExecutor(config)
	must.NoError(s.T, err)
	return e, s.Background(e.Run)
}

func (s *executorSite) client() *semel.Client {
	client, err := semel.NewClient(semel.ClientConfig{Conn: s.JetStream(s.T).Conn(), Agent: "bot", Namespace: s.Namespace})
	must.NoError(s.T, err)
	return client
}

func (s *executorSite) do(e *semel.Executor, id, tool, args string) *intent.View {
	s.T.Helper()
	view, err := e.Do(s.ctx, "bot", intent.Intent{ID: id, Tool: tool, Args: []byte(args)})
	must.NoError(s.T, err)
	return view
}

// wantView looks for words in the result, the error and the case.
func wantView(t testing.TB, view *intent.View, state intent.State, attempts int, words string) {
	t.Helper()
	said := fmt.Sprintf("%s %v %v", view.Result, view.Error, view.Case)
	if view.State != state || view.Attempts != attempts || !strings.Contains(said, words) {
		t.Errorf("%s is %s after %d attempts: %.300s\nwant %s after %d, with %q", view.ID, view.State, view.Attempts, said, state, attempts, words)
	}
}

type bumpArgs struct {
	By int64 `json:"by"`
}

// executorOrders describe an executor in a child process, with one tool, "t".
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
	must.NoError(s.T, err)
	child := servertest.StartChild(s.T, string(text))
	s.T.Cleanup(func() {
		child.Kill()
		must.Equal(s.T, "what an executor said", child.Logged(), "")
	})
	return child.Cmd.Process, child.Kill
}

func beExecutor(text string) error {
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

type refundArgs struct {
	Order  string `json:"order"`
	Amount int64  `json:"amount"`
}

type refundRecord struct {
	ID string `json:"id"`
}

// askProvider leaves its errors unmarked, since the request may have arrived.
func (o executorOrders) askProvider(ctx context.Context, method, path, body string, answer any, headers ...string) error {
	response, err := servertest.Send(ctx, method, o.Far+path, "", body, headers...)
	if err != nil {
		return err
	}
	if response.Status != http.StatusOK {
		return fmt.Errorf("status %d", response.Status)
	}
	return json.Unmarshal(response.Body, answer)
}

func (o executorOrders) payTool() *tool.Tool {
	f := semel.Func[refundArgs, refundRecord]{Name: "t", Call: func(ctx context.Context, call intent.Call, args refundArgs) (record refundRecord, err error) {
		headers := []string{"Content-Type", "application/json", "X-Ref", call.Key}
		if o.Kind == "keyed" {
			headers = append(headers, "Idempotency-Key", call.Key)
		}
		body, _ := json.Marshal(args) // a string and a number always encode
		err = o.askProvider(ctx, http.MethodPost, "/refunds", string(body), &record, headers...)
		return record, err
	}}
	switch o.Kind {
	case "keyed":
		f.Retention = time.Hour
	case "lookup":
		f.Lookup = func(ctx context.Context, call intent.Call, _ refundArgs) (refundRecord, bool, error) {
			var list struct{ Data []refundRecord }
			err := o.askProvider(ctx, http.MethodGet, "/records?key="+call.Key, "", &list)
			if err != nil || len(list.Data) == 0 {
				return refundRecord{}, false, err
			}
			return list.Data[0], true, nil
		}
	}
	t := f.Tool()
	if f.Lookup != nil {
		t.Contract.Lookup.Every = 10 * time.Millisecond
	}
	return t
}
