package api_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// bulk makes a dry run and then the real one, which must agree, and holds them to "ID:ACTION …".
func (d *door) bulk(who, path, fields, want string) intent.BulkResult {
	d.T.Helper()
	dry := d.call(who, "POST /v1/"+path, `{"dry_run":true,`+fields+`}`)
	wet := d.call(who, "POST /v1/"+path, `{"note":"checked",`+fields+`}`)
	must.Equal(d.T, "the dry run", string(dry.body), string(wet.body))
	result := as[intent.BulkResult](wet, 200)
	must.Equal(d.T, path, join(result.Items, func(item intent.BulkItem) string { return item.ID + ":" + string(item.Action) }), want)
	return result
}

func (d *door) dead(query string) []intent.DeadLetter {
	d.T.Helper()
	var all []intent.DeadLetter
	for cursor, more := "", true; more; more = cursor != "" {
		page := as[intent.Page[intent.DeadLetter]](d.call("helpdesk", "GET /v1/dead?limit=2&cursor="+cursor+"&"+query, ""), 200)
		all, cursor = append(all, page.Items...), page.Next
	}
	return all
}

func TestReplaySelects(t *testing.T) {
	d := newSite(t).start(pay)
	must.Contain(t, d.bulk("lead", "dead/replay", `"all":true`, "").Message, "no dead letter matches")
	d.kill("a", "b", "c", "d", "e")
	d.rest(`{"id":"again","tool":"pay","repeat_of":"a","args":{"order":"again"}}`, intent.Succeeded)

	d.bulk("lead", "dead/replay", `"ids":[],"tool":"pay"`, "")
	d.bulk("lead", "dead/replay", `"code":"exhausted"`, "")
	must.Contain(t, d.bulk("lead", "dead/replay", `"ids":["b"],"tool":"mail"`, "b:skip").Items[0].Why, "does not match")
	must.Contain(t, d.bulk("helpdesk", "dead/replay", `"ids":["b"]`, "b:skip").Items[0].Why, "finance")
	must.Contain(t, d.bulk("lead", "dead/replay", `"ids":["again","none","none","\u0000"]`, "none:skip \x00:skip again:skip").Items[2].Why, "succeeded, not dead")
	must.Equal(t, "more", d.bulk("lead", "dead/replay", `"tool":"pay","limit":2`, "a:skip b:replay c:replay").More, true)
	since := d.view("e", "").CreatedAt.Format(time.RFC3339Nano)
	must.Equal(t, "more", d.bulk("lead", "dead/discard", `"since":"`+since+`","limit":1`, "e:discard").More, false)
	d.bulk("lead", "dead/replay", `"ids":["a"],"force":true,"new_key":true`, "a:replay")

	for _, id := range []string{"a", "b", "c"} {
		d.ends(id, intent.Succeeded)
		d.WantCounts(id, 2, 1)
		requests := d.Provider.Requests(id)
		must.Equal(t, id+" has a new key", requests[0].Header.Get("X-Ref") != requests[1].Header.Get("X-Ref"), id == "a")
	}
	d.WantCounts("d", 1, 0)
	d.ends("e", intent.Failed)
	must.Equal(t, "the body", string(as[intent.DeadLetter](d.call("lead", "GET /v1/dead/d", ""), 200).Body), intentFor("d", "pay"))
	d.call("lead", "GET /v1/dead/e", "").refused(404, "not_found", "dead letter")
}

func TestARateGivesTurnsOnlyToThoseReplayed(t *testing.T) {
	d := newSite(t).start(pay)
	d.kill("a", "b", "c")
	d.rest(`{"id":"again","tool":"pay","repeat_of":"a"}`, intent.Succeeded)
	d.bulk("lead", "dead/replay", `"all":true,"rate":"1/h"`, "a:skip b:replay c:replay")
	d.ends("b", intent.Succeeded)
	e := as[intent.Explanation](d.call("bot", "GET /v1/intents/c/explain", ""), 200)
	must.Contain(t, e.Waiting, "attempt 2 is due from "+e.Intent.UpdatedAt.Add(time.Hour).Format(time.RFC3339))
	d.WantCounts("c", 1, 0)
}

func TestRecoverSendsOnlyWhatAKeyMakesSafe(t *testing.T) {
	d := newSite(t).start(pay, `keyed: {USUAL, idempotency: {header: Idempotency-Key, retention: 1h}}`)
	d.kill("dead")
	for _, tool := range []string{"pay", "keyed"} {
		d.Provider.Script(tool, faulty.LoseReply, faulty.Refuse(503), faulty.Refuse(503), faulty.Refuse(503))
		d.rest(intentFor(tool, tool), intent.Unknown)
	}
	d.bulk("lead", "recover", `"all":true`, "pay:skip keyed:recover")
	d.ends("keyed", intent.Succeeded)
	d.WantCounts("keyed", 5, 1)
	d.WantCounts("pay", 1, 1)
}

func TestRecoverGoesThroughABacklogInParts(t *testing.T) {
	d := newSite(t).start(`keyed: {USUAL, idempotency: {header: Idempotency-Key, retention: 24h}}`)
	for _, id := range []string{"a", "b", "c"} {
		d.Provider.Script(id, faulty.LoseReply, faulty.Refuse(503), faulty.Refuse(503), faulty.Refuse(503))
		d.rest(intentFor(id, "keyed"), intent.Unknown)
	}
	d.bulk("lead", "recover", `"all":true,"limit":2,"rate":"1/h"`, "a:recover b:recover")
	d.ends("a", intent.Succeeded)
	d.bulk("lead", "recover", `"all":true,"limit":1`, "b:skip c:recover")
	d.ends("c", intent.Succeeded)
	d.bulk("lead", "recover", `"all":true`, "b:recover")
	d.ends("b", intent.Succeeded)
	d.WantCounts("b", 5, 1)
}

func TestUnreadableMessages(t *testing.T) {
	d := newSite(t).start(pay)
	d.kill("a")
	_, err := d.JetStream(t).Publish(t.Context(), d.streams.IntentSubject("bot"), []byte("{\xff"))
	must.NoError(t, err)
	teststack.Eventually(t, "a dead letter", func() bool { return len(d.dead("")) == 2 })
	bad := d.dead("code=unreadable")[0].ID
	// These stand for what an older release could not read.
	for _, letter := range [][2]string{{"readable", intentFor("b", "pay")}, {"taken", `{"id":"a","tool":"pay"}`}} {
		d.Exec(`INSERT INTO {schema}.dead_letters (id, received_at, agent, subject, reason, body) VALUES ($1, now(), 'bot', '', 'old', $2)`, letter[0], []byte(letter[1]))
	}
	ids := func(query string) string {
		return join(d.dead(query), func(l intent.DeadLetter) string { return l.ID })
	}
	must.Equal(t, "all, and a tool's", ids("")+"; "+ids("tool=pay"), "a "+bad+" readable taken; a")
	must.Equal(t, "the body", string(as[intent.DeadLetter](d.call("lead", "GET /v1/dead/"+bad, ""), 200).Body), "{\xff")

	must.Contain(t, d.bulk("lead", "dead/replay", `"ids":["readable"]`, "readable:skip").Items[0].Why, "admin")
	result := d.bulk("boss", "dead/replay", `"code":"unreadable"`, bad+":skip readable:replay taken:skip")
	must.Contain(t, result.Items[0].Why, "still unreadable")
	must.Contain(t, result.Items[2].Why, "different args")
	d.ends("b", intent.Succeeded)
	d.WantCounts("b", 1, 1)
	d.bulk("boss", "dead/discard", `"all":true`, "a:skip "+bad+":discard taken:discard")
	must.Equal(t, "what is left", ids(""), "a")
}

func messages(intents ...string) string {
	var all []wire.ImportMessage
	for _, text := range intents {
		all = append(all, wire.ImportMessage{Agent: "bot", Intent: text})
	}
	text, _ := json.Marshal(all)
	return `"messages":` + string(text)
}

func TestImport(t *testing.T) {
	d := newSite(t).start(pay)
	batch := messages(intentFor("a", "pay"), `{"id":`, intentFor("b", "nothing"), intentFor("a", "pay"), `{"id":"a","tool":"pay"}`, `{"id":"p","steps":[{"name":"s","tool":"pay"}]}`)
	d.bulk("helpdesk", "dead/import", messages(intentFor("a", "pay")), "a:refuse")
	d.bulk("lead", "dead/import", batch, "a:import :refuse b:refuse a:skip a:refuse p:refuse")
	d.bulk("lead", "dead/import", batch, "a:skip :refuse b:refuse a:skip a:refuse p:refuse")
	must.Equal(t, "the state", d.view("a", "").State, intent.Unknown)
	d.WantCounts("a", 0, 0)

	// Each import has an equal: one that succeeded, one that failed, and the same again but pruned.
	orders := []string{"done", "failed", "pruned-done", "pruned-failed"}
	for i, order := range orders {
		if i%2 == 1 {
			d.Provider.Script(order, faulty.Refuse(400))
		}
		d.rest(intentFor(order, "pay"), []intent.State{intent.Succeeded, intent.Failed}[i%2])
		id := fmt.Sprint("old", i)
		d.bulk("lead", "dead/import", `"not_executed":true,`+messages(strings.Replace(intentFor(order, "pay"), order, id, 1)), id+":import")
	}
	d.Exec(`WITH gone AS (DELETE FROM {schema}.intents WHERE id LIKE 'pruned%' RETURNING id, state)
		UPDATE {schema}.dedupe d SET final_state = gone.state FROM gone WHERE d.id = gone.id`)
	must.Contain(t, d.bulk("lead", "dead/replay", `"all":true`, "old0:skip old1:replay old2:skip old3:replay").Items[2].Why, `"pruned-done"`)
	d.ends("old1", intent.Succeeded)
	d.ends("old3", intent.Succeeded)
	for _, order := range orders {
		must.Equal(t, "effects for "+order, d.Provider.Effects(order), 1)
	}
}

// bury makes many dead intents quickly.
func (d *door) bury(from, to int) {
	for ; from < to; from += wire.MaxImport {
		var batch []string
		for n := from; n < min(to, from+wire.MaxImport); n++ {
			batch = append(batch, intentFor(fmt.Sprint(n), "pay"))
		}
		as[intent.BulkResult](d.call("lead", "POST /v1/dead/import", `{"not_executed":true,"note":"n",`+messages(batch...)+`}`), 200)
	}
}

func (d *door) awaitNone(states string) {
	teststack.Eventually(d.T, "no intent to be "+states, func() bool {
		return len(as[intent.Page[intent.View]](d.call("lead", "GET /v1/intents?limit=1&state="+states, ""), 200).Items) == 0
	})
}

func TestALimitReachesPastManySkips(t *testing.T) {
	d := newSite(t).start(pay, `theirs: {http: {url: "PROVIDER/pay"}}`)
	d.bury(0, 300)
	d.Provider.Script("x", faulty.Refuse(401))
	d.rest(intentFor("x", "theirs"), intent.Dead)
	items := as[intent.BulkResult](d.call("boss", "POST /v1/dead/replay", `{"all":true,"note":"n","limit":1}`), 200).Items
	must.Equal(t, "the items", fmt.Sprint(len(items), " ", items[len(items)-1].ID, " ", items[len(items)-1].Action), "301 x replay")

	for _, want := range []string{"280 true", "20 false"} {
		result := as[intent.BulkResult](d.call("lead", "POST /v1/dead/replay", `{"all":true,"note":"n","limit":280}`), 200)
		must.Equal(t, "items, and more", fmt.Sprint(len(result.Items), result.More), want)
	}
	d.awaitNone("dead,ready,running")
	for n := range 300 {
		d.WantCounts(fmt.Sprint(n), 1, 1)
	}
}

func BenchmarkReplay5000(b *testing.B) {
	const dead = 5000
	d := siteOn(b, teststack.Shared(b)).start(pay)
	var made int
	for b.Loop() {
		b.StopTimer()
		d.Provider.Always("", faulty.Refuse(401))
		together(50, func(worker int) {
			for n := worker; n < dead; n += 50 {
				d.rest(intentFor(fmt.Sprint(made+n), "pay"), intent.Dead)
			}
		})
		made += dead
		d.Provider.Always("", faulty.Succeed)
		b.StartTimer()
		as[intent.BulkResult](d.call("lead", "POST /v1/dead/replay", `{"all":true,"note":"n"}`), 200)
		d.awaitNone("dead,ready,running")
		must.Equal(b, "effects", len(d.Provider.Ledger()), made)
	}
}
