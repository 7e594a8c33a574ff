package intake

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/migrations"
)

const (
	allowed = ""
	denied  = pgerrcode.InsufficientPrivilege
)

func code(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	} else if err != nil {
		return err.Error()
	}
	return allowed
}

func TestInstallMakesWhatTheMigrationMakes(t *testing.T) {
	s := newSite(t)
	migration, err := os.ReadFile("../../../migrations/0003_publish.sql")
	must.NoError(t, err)
	const later = "CREATE INDEX IF NOT EXISTS intake_leased ON intake (n) WHERE tries IN (1, 2);\n"
	if string(migration) != strings.Replace(install, later, "", 1) {
		t.Error("install.sql differs from the migrations")
	}
	must.Equal(t, "the migrations make the later index", s.Count("intake, (SELECT '"+s.Namespace+".intake_leased'::regclass) i"), 0)
	s.Exec("SELECT {schema}.publish('bot', '{}')")
	must.NoError(t, Install(t.Context(), s.DB, s.Namespace))
	_, err = migrations.Apply(t.Context(), s.DB, s.Namespace)
	must.NoError(t, err)
	if s.Count("intake") != 1 {
		t.Errorf("%d rows are left after installing again, want 1", s.Count("intake"))
	}
}

func TestPublishTakesTheNamesThatExecutorsTake(t *testing.T) {
	s := newSite(t)
	names := []string{"", "_", "__", "bot", "it's", `"\`, "客服", strings.Repeat("é", 100), strings.Repeat("é", 101)}
	for r := rune(1); r <= 0x3001; r++ {
		if r < 0x100 || unicode.IsSpace(r-1) || unicode.IsSpace(r) || unicode.IsSpace(r+1) {
			names = append(names, "a"+string(r))
		}
	}
	for _, name := range names {
		want := allowed
		if intent.CheckAgent(name) != nil {
			want = pgerrcode.InvalidParameterValue
		}
		if _, err := s.DB.Exec(t.Context(), s.Expand("SELECT {schema}.publish($1, '{}')"), name); code(err) != want {
			t.Errorf("%q: %v, want the code %q", name, err, want)
		}
	}
	for args, want := range map[string]string{
		"NULL, '{}'": pgerrcode.InvalidParameterValue, "'bot', NULL": pgerrcode.NullValueNotAllowedDataException, "'bot', repeat('é', 262144)": allowed, "'bot', repeat('é', 262144) || ' '": pgerrcode.ProgramLimitExceeded,
	} {
		if _, err := s.DB.Exec(t.Context(), s.Expand("SELECT {schema}.publish("+args+")")); code(err) != want {
			t.Errorf("%s: %v, want the code %q", args, err, want)
		}
	}
}

func TestPublishChecksTheCallingRole(t *testing.T) {
	s := emptySite(t)
	s.Exec(`
		CREATE ROLE {schema}_owner LOGIN PASSWORD 'test'; CREATE ROLE {schema}_app LOGIN PASSWORD 'test'; CREATE ROLE "{schema} Odd";
		CREATE ROLE {schema}_stranger LOGIN PASSWORD 'test' ROLE {schema}_owner;
		CREATE ROLE {schema}_member LOGIN PASSWORD 'test' IN ROLE {schema}_app;
		CREATE ROLE {schema}_switcher LOGIN PASSWORD 'test' NOINHERIT IN ROLE {schema}_app, "{schema} Odd";
		CREATE SCHEMA {schema} AUTHORIZATION {schema}_owner; GRANT USAGE ON SCHEMA {schema} TO {schema}_stranger, {schema}_switcher`)
	t.Cleanup(func() {
		const roles = `{schema}_owner, {schema}_app, {schema}_stranger, {schema}_member, {schema}_switcher, "{schema} Odd"`
		_, err := s.DB.Exec(context.Background(), s.Expand("DROP OWNED BY "+roles+" CASCADE; DROP ROLE "+roles))
		must.NoError(t, err)
	})
	const publish = "SELECT {schema}.publish('bot', '{}')"
	written := 0
	for _, c := range []struct{ login, sql, want string }{
		{"owner", DDL(s.Namespace), allowed},
		{"owner", publish, allowed},
		{"owner", "SET ROLE {schema}_stranger; " + publish, denied},
		{"app", publish, denied},
		{"owner", `SELECT {schema}.grant_publish('{schema}_app', 'bot'), {schema}.grant_publish('{schema}_app', 'bot'), {schema}.grant_publish('"{schema} Odd"', 'bot')`, allowed},
		{"owner", "SELECT {schema}.grant_publish('{schema}_app', '*')", pgerrcode.InvalidParameterValue},
		{"app", publish, allowed},
		{"app", "SELECT {schema}.publish('other', '{}')", denied},
		{"app", "SELECT {schema}.grant_publish('{schema}_app', 'other')", denied},
		{"app", "SELECT {schema}.revoke_publish('{schema}_app', 'bot')", denied},
		{"app", "INSERT INTO {schema}.intake (agent, body) VALUES ('other', '')", denied},
		{"app", "SELECT * FROM {schema}.intake", denied},
		{"app", "SET ROLE {schema}_owner; " + publish, denied},
		{"member", publish, allowed},
		{"switcher", publish, denied},
		{"switcher", "SET LOCAL ROLE {schema}_app; " + publish, allowed},
		{"switcher", `SET ROLE "{schema} Odd"; ` + publish, allowed},
		{"stranger", publish, denied},
		{"stranger", "CREATE TEMP TABLE publishers AS SELECT 'bot' agent, '{schema}_stranger'::regrole grantee; GRANT ALL ON publishers TO PUBLIC; " + publish, denied},
		{"app", "SET search_path = pg_temp; CREATE TEMP TABLE intake (agent text, body bytea); GRANT ALL ON intake TO PUBLIC; " + publish, allowed},
		{"owner", "SELECT {schema}.revoke_publish('{schema}_app', 'bot')", allowed},
		{"app", publish, denied},
	} {
		settings := s.DB.Config().ConnConfig
		settings.User, settings.Password = s.Expand("{schema}_"+c.login), "test"
		conn, err := pgx.ConnectConfig(t.Context(), settings)
		must.NoError(t, err)
		_, err = conn.Exec(t.Context(), s.Expand(c.sql))
		must.NoError(t, conn.Close(t.Context()))
		if c.want == allowed && strings.HasSuffix(c.sql, publish) {
			written++
		}
		if code(err) != c.want || s.Count("intake") != written {
			t.Fatalf("%s ran %.100q: %v and %d rows, want the code %q and %d", c.login, c.sql, err, s.Count("intake"), c.want, written)
		}
	}
}

func TestClaimIsBoundedAndLeased(t *testing.T) {
	s := newSite(t)
	s.Exec("SELECT {schema}.publish('bot', repeat('x', 524288)) FROM generate_series(1, 20)")
	s.Exec("SELECT {schema}.publish('bot', i::text) FROM generate_series(1, 300) i")
	outbox := table{s.DB, s.Expand("{schema}.intake")}
	var own []time.Time
	for _, want := range []int{16, batchRows, 48, 0} {
		leased, err := outbox.claim(t.Context(), time.Minute, own)
		rows := leased.rows
		own = append(own, leased.ends...)
		if err != nil || len(rows) != want || want == 48 && (string(rows[0].Body) != "253" || string(rows[47].Body) != "300") {
			t.Fatalf("claimed %d rows, want %d in order: %v", len(rows), want, err)
		}
	}
}

func TestNoRowPassesOneThatAnotherRelayHasLeased(t *testing.T) {
	s := newSite(t)
	s.Exec("SELECT {schema}.publish('bot', i::text) FROM generate_series(1, 3 * $1::int) i", batchRows)
	outbox := table{s.DB, s.Expand("{schema}.intake")}
	firstOfClaim := func() string {
		leased := must.Get(outbox.claim(t.Context(), time.Minute, nil))(t)
		if len(leased.rows) == 0 {
			return "none"
		}
		return string(leased.rows[0].Body)
	}
	// Each relay dies with its rows. After the third, they no longer hold up the rest.
	for _, next := range []string{"none", "none", "257"} {
		must.Equal(t, "the first row", firstOfClaim(), "1")
		must.Equal(t, "another relay's first row", firstOfClaim(), next)
		s.Exec("UPDATE {schema}.intake SET due_at = now() WHERE tries > 0")
	}
}

func TestRelayNeedsOnlyTheDocumentedRights(t *testing.T) {
	s := newSite(t)
	s.Exec("CREATE ROLE {schema}_relay LOGIN PASSWORD 'test'; SELECT {schema}.publish('bot', 'a')")
	t.Cleanup(func() {
		_, err := s.DB.Exec(context.Background(), s.Expand("DROP OWNED BY {schema}_relay; DROP ROLE {schema}_relay"))
		must.NoError(t, err)
	})
	settings := s.DB.Config()
	settings.ConnConfig.User, settings.ConnConfig.Password = s.Expand("{schema}_relay"), "test"
	pool, err := pgxpool.NewWithConfig(t.Context(), settings)
	must.NoError(t, err)
	defer pool.Close()
	for _, right := range []string{"USAGE ON SCHEMA {schema}", "SELECT ON {schema}.intake", "DELETE ON {schema}.intake", "UPDATE ON {schema}.intake"} {
		if err := Check(t.Context(), pool, s.Namespace); code(err) != denied {
			t.Errorf("without %s: %v", right, err)
		}
		s.Exec("GRANT " + right + " TO {schema}_relay")
	}
	must.NoError(t, Check(t.Context(), pool, s.Namespace))
	claimed, err := NewRelay(Config{Pool: pool, Schema: s.Namespace, Door: newDoor()}).pass(t.Context())
	if claimed != 1 || err != nil || s.Count("intake") != 0 {
		t.Errorf("%d rows were claimed and %d are left: %v", claimed, s.Count("intake"), err)
	}
}
