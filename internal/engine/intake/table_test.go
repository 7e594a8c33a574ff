package intake

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/migrations"
)

const (
	allowed = ""
	denied  = "42501"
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
	s.must(err)
	if string(migration) != install {
		t.Error("install.sql differs from the migration")
	}
	s.exec("SELECT @.publish('bot', '{}')")
	s.must(Install(t.Context(), s.pool, s.Namespace))
	_, err = migrations.Apply(t.Context(), s.pool, s.Namespace)
	s.must(err)
	if s.rows() != 1 {
		t.Errorf("%d rows are left after installing again, want 1", s.rows())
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
			want = "22023"
		}
		if _, err := s.pool.Exec(t.Context(), s.sql("SELECT @.publish($1, '{}')"), name); code(err) != want {
			t.Errorf("%q: %v, want the code %q", name, err, want)
		}
	}
	for args, want := range map[string]string{
		"NULL, '{}'": "22023", "'bot', NULL": "22004", "'bot', repeat('é', 262144)": allowed, "'bot', repeat('é', 262144) || ' '": "54000",
	} {
		if _, err := s.pool.Exec(t.Context(), s.sql("SELECT @.publish("+args+")")); code(err) != want {
			t.Errorf("%s: %v, want the code %q", args, err, want)
		}
	}
}

func TestPublishChecksTheCallingRole(t *testing.T) {
	s := emptySite(t)
	s.exec(`
		CREATE ROLE @_owner LOGIN PASSWORD 'test'; CREATE ROLE @_app LOGIN PASSWORD 'test'; CREATE ROLE "@ Odd";
		CREATE ROLE @_stranger LOGIN PASSWORD 'test' ROLE @_owner;
		CREATE ROLE @_member LOGIN PASSWORD 'test' IN ROLE @_app;
		CREATE ROLE @_switcher LOGIN PASSWORD 'test' NOINHERIT IN ROLE @_app, "@ Odd";
		CREATE SCHEMA @ AUTHORIZATION @_owner; GRANT USAGE ON SCHEMA @ TO @_stranger, @_switcher`)
	t.Cleanup(func() {
		const roles = `@_owner, @_app, @_stranger, @_member, @_switcher, "@ Odd"`
		_, err := s.pool.Exec(context.Background(), s.sql("DROP OWNED BY "+roles+" CASCADE; DROP ROLE "+roles))
		s.must(err)
	})
	const publish = "SELECT @.publish('bot', '{}')"
	written := 0
	for _, c := range []struct{ login, sql, want string }{
		{"owner", DDL(s.Namespace), allowed},
		{"owner", publish, allowed},
		{"owner", "SET ROLE @_stranger; " + publish, denied},
		{"app", publish, denied},
		{"owner", `SELECT @.grant_publish('@_app', 'bot'), @.grant_publish('@_app', 'bot'), @.grant_publish('"@ Odd"', 'bot')`, allowed},
		{"owner", "SELECT @.grant_publish('@_app', '*')", "22023"},
		{"app", publish, allowed},
		{"app", "SELECT @.publish('other', '{}')", denied},
		{"app", "SELECT @.grant_publish('@_app', 'other')", denied},
		{"app", "SELECT @.revoke_publish('@_app', 'bot')", denied},
		{"app", "INSERT INTO @.intake (agent, body) VALUES ('other', '')", denied},
		{"app", "SELECT * FROM @.intake", denied},
		{"app", "SET ROLE @_owner; " + publish, denied},
		{"member", publish, allowed},
		{"switcher", publish, denied},
		{"switcher", "SET LOCAL ROLE @_app; " + publish, allowed},
		{"switcher", `SET ROLE "@ Odd"; ` + publish, allowed},
		{"stranger", publish, denied},
		{"stranger", "CREATE TEMP TABLE publishers AS SELECT 'bot' agent, '@_stranger'::regrole grantee; GRANT ALL ON publishers TO PUBLIC; " + publish, denied},
		{"app", "SET search_path = pg_temp; CREATE TEMP TABLE intake (agent text, body bytea); GRANT ALL ON intake TO PUBLIC; " + publish, allowed},
		{"owner", "SELECT @.revoke_publish('@_app', 'bot')", allowed},
		{"app", publish, denied},
	} {
		settings := s.pool.Config().ConnConfig
		settings.User, settings.Password = s.sql("@_"+c.login), "test"
		conn, err := pgx.ConnectConfig(t.Context(), settings)
		s.must(err)
		_, err = conn.Exec(t.Context(), s.sql(c.sql))
		s.must(conn.Close(t.Context()))
		if c.want == allowed && strings.HasSuffix(c.sql, publish) {
			written++
		}
		if code(err) != c.want || s.rows() != written {
			t.Fatalf("%s ran %.100q: %v and %d rows, want the code %q and %d", c.login, c.sql, err, s.rows(), c.want, written)
		}
	}
}

func TestClaimIsBoundedAndLeased(t *testing.T) {
	s := newSite(t)
	s.exec("SELECT @.publish('bot', repeat('x', 524288)) FROM generate_series(1, 20)")
	s.exec("SELECT @.publish('bot', i::text) FROM generate_series(1, 300) i")
	outbox := table{s.pool, s.sql("@.intake")}
	for _, want := range []int{16, batchRows, 48, 0} {
		rows, err := outbox.claim(t.Context(), time.Minute)
		if err != nil || len(rows) != want || want == 48 && (string(rows[0].Body) != "253" || string(rows[47].Body) != "300") {
			t.Fatalf("claimed %d rows, want %d in order: %v", len(rows), want, err)
		}
	}
}

func TestRelayNeedsOnlyTheDocumentedRights(t *testing.T) {
	s := newSite(t)
	s.exec("CREATE ROLE @_relay LOGIN PASSWORD 'test'; SELECT @.publish('bot', 'a')")
	t.Cleanup(func() {
		_, err := s.pool.Exec(context.Background(), s.sql("DROP OWNED BY @_relay; DROP ROLE @_relay"))
		s.must(err)
	})
	settings := s.pool.Config()
	settings.ConnConfig.User, settings.ConnConfig.Password = s.sql("@_relay"), "test"
	pool, err := pgxpool.NewWithConfig(t.Context(), settings)
	s.must(err)
	defer pool.Close()
	for _, right := range []string{"USAGE ON SCHEMA @", "SELECT ON @.intake", "DELETE ON @.intake", "UPDATE ON @.intake"} {
		if err := Check(t.Context(), pool, s.Namespace); code(err) != denied {
			t.Errorf("without %s: %v", right, err)
		}
		s.exec("GRANT " + right + " TO @_relay")
	}
	s.must(Check(t.Context(), pool, s.Namespace))
	claimed, err := NewRelay(Config{Pool: pool, Schema: s.Namespace, Door: newDoor()}).pass(t.Context())
	if claimed != 1 || err != nil || s.rows() != 0 {
		t.Errorf("%d rows were claimed and %d are left: %v", claimed, s.rows(), err)
	}
}
