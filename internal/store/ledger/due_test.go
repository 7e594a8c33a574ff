package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/dev/must"
)

// addWaiting adds n intents of an agent, which are due so long from now.
func (l byHand) addWaiting(agent, n, dueIn string) {
	l.exec(`INSERT INTO {schema}.intents SELECT now(), now(), now() + interval '` + dueIn + `' + n * interval '1 us', NULL,
		1, false, '` + agent + `' || n, '` + agent + `', 'pay', '', 'ready', '', '', '', '' FROM generate_series(1, ` + n + `) n`)
}

func TestAgentsShareASearchForTimers(t *testing.T) {
	l := openByHand(t)
	l.addWaiting("a", "50", "-4 min")
	l.addWaiting("b", "1", "-3 min")
	l.addWaiting("c", "50", "1 h")
	l.addWaiting("d", "50", "-2 min")
	for _, c := range []struct {
		after string
		most  int
		want  string
	}{
		{"", 1, "a1+"}, {"a", 1, "b1+"}, {"b", 1, "d1+"}, {"d", 1, "a1+"}, {"z", 2, "a1+ b1+"}, {"c", 2, "a1+ d1+"}, {"b", 6, "a1 a2+ b1 d1 d2+"},
	} {
		tools := []DueTool{{Name: "idle", Most: 1}, {Name: "pay", Most: c.most, LastAgent: c.after}, {Name: "quiet", Most: 1}}
		var found []string
		for _, timer := range must.Get(l.Due(t.Context(), DueQuery{Tools: tools, Within: time.Second}))(t).Timers {
			must.Equal(t, "the kind", timer.Kind, schedule.CallTimer)
			if timer.CutShort {
				timer.ID += "+"
			}
			found = append(found, timer.ID)
		}
		must.Equal(t, "the timers after "+c.after, strings.Join(found, " "), c.want)
	}
}

func TestASearchDoesNotWalkABacklogThatMayNotGo(t *testing.T) {
	l := openByHand(t)
	l.addWaiting("bot", "1", "-1 min")
	l.addWaiting("stopped", "3000", "-1 h")
	l.addWaiting("later", "3000", "1 h")
	l.exec(`INSERT INTO {schema}.agents VALUES ('stopped', true, '{}')`)

	tx := must.Get(l.config.Pool.Begin(t.Context()))(t)
	defer func() { must.NoError(t, tx.Rollback(t.Context())) }()
	rowsRead := func() (n int) {
		must.NoError(t, tx.QueryRow(t.Context(), `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE schemaname = $1 AND relname = 'intents'`, l.namespace).Scan(&n))
		return n
	}
	must.Get(tx.Exec(t.Context(), settings))(t)
	before, pay := rowsRead(), []string{"pay"}
	timers := must.Get(tx.Exec(t.Context(), l.sql(selectDue), pay, []int{256}, 1.0, 256, []string{}, []string{""}, []bool{false}, pay, true))(t)
	probes := must.Get(tx.Exec(t.Context(), l.sql(selectProbe), "pay", "", false, []string{}))(t)
	must.Equal(t, "timers and probes", timers.RowsAffected()+probes.RowsAffected(), 2)
	if read := rowsRead() - before; read > 20 {
		t.Errorf("finding one intent twice read %d rows", read)
	}
}
