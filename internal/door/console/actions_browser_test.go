//go:build browser

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// intercept has the balancer serve every request in this way, until the function that it returns is called.
func (s *site) intercept(serve http.HandlerFunc) (stop func()) {
	s.front.instead.Store(&serve)
	return func() { s.front.instead.Store(nil) }
}

// leave does what leads to another page, and waits until one has been loaded afresh. Unlike load, it lets a request be dropped on the way.
func (b *tab) leave(step chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	run(b, chromedp.Evaluate[chromedp.Void]("window.left = true"))
	run(b, step)
	teststack.Eventually(b.T, "another page", func() bool {
		arrived, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.left && document.readyState === "complete"`)) // It fails between two pages.
		return arrived
	})
}

func (b *tab) goBy(pages int) {
	b.T.Helper()
	b.leave(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("setTimeout(() => history.go(%d))", pages)))
}

// doubleClick clicks a button of a fleet's page again once the first request has acted, and before its answer comes.
func (b *tab) doubleClick(selector string) {
	b.T.Helper()
	var posts atomic.Int64
	acted := make(chan struct{})
	defer b.intercept(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/acted":
			<-acted
		case r.Method == http.MethodPost && posts.Add(1) == 1:
			b.front.pass(httptest.NewRecorder(), r)
			close(acted)
			<-r.Context().Done()
		default:
			b.front.pass(w, r)
		}
	})()
	run(b, chromedp.Evaluate[chromedp.Void](`{
		const button = document.querySelector("`+selector+`");
		button.addEventListener("click", () => fetch("/acted").then(() => button.click()), { once: true });
	}`))
	b.leave(chromedp.Click(chromedp.CSS(selector)))
	must.Equal(b.T, "the requests of a double click", posts.Load(), 2)
}

// shows wants the page to have these words in order, and to tell of no trouble.
func (b *tab) shows(words ...string) {
	b.T.Helper()
	must.Equal(b.T, "the trouble", run(b, chromedp.Evaluate[string](`document.getElementById("trouble")?.innerText ?? ""`)), "")
	inOrder(b.T, run(b, chromedp.Evaluate[string]("document.body.innerText")), words...)
}

func (b *tab) notes() string {
	b.T.Helper()
	return run(b, chromedp.Evaluate[string](`[...document.querySelectorAll("`+note+`")].map(n => n.value).join("")`))
}

func TestADoubleClickAReloadAndBackActOnce(t *testing.T) {
	b := newFleet(t, configuration).browse()
	b.kill("replayed", "discarded")
	b.stall("resumed")
	b.stall("undone")
	b.held("canceled")
	b.rest(intent.Intent{ID: "paid", Tool: "pay", Args: order("paid", 1)}, intent.Succeeded)
	approval, doubt := b.held("approved"), b.doubt("retried", faulty.LoseRequest)
	b.open("/console/sign-in?code=magic")

	for i, action := range []struct{ page, button, result string }{
		{"/dead?action=replay&limit=1", "#side button", "Replayed 1"},
		{"/dead?action=discard", "#side button", "Discarded 1"},
		{"/plans/resumed", "button[value=resume]", "Resumed at resumed~notify by lead\n\nmy reason"},
		{"/plans/undone", "button[value=undo]", "Asked to be undone by lead\n\nmy reason"},
		{"/intents/paid", "button[value=undo]", "Its undo is"},
		{"/intents/canceled", "button[value=cancel]", "my reason"},
		{"/tools", ".tool:has(a[href$=payout]) button", "by lead: my reason"},
		{"/cases/" + approval, "button[value=approve]", "Approved by lead"},
		{"/cases/" + doubt, "button[value=retry]", "by lead"},
	} {
		t.Log(action.page)
		b.open("/console" + action.page)
		run(b, chromedp.Evaluate[chromedp.Void](`{
			const { form } = document.querySelector("`+action.button+`");
			form.closest("details")?.setAttribute("open", "");
			form.elements.note.focus();
		}`))
		run(b, chromedp.KeyEvent("my reason"))
		b.doubleClick(action.button)
		b.shows(action.result)
		b.load(200, chromedp.Reload())
		b.shows(action.result)
		b.goBy(-1)
		b.shows("Sign out")
		must.Equal(t, "the notes after going back", b.notes(), "")
		b.goBy(1)
		b.shows(action.result)
		must.Equal(t, "the entries of the audit trail", b.Count("audit"), i+1)
	}
	b.becomes("replayed", intent.Succeeded, 2, 1)
	b.becomes("discarded", intent.Failed, 1, 0)
	b.becomes("approved", intent.Succeeded, 1, 1)
	b.becomes("retried", intent.Succeeded, 2, 1)
	b.becomes("resumed~close", intent.Succeeded, 0, 0)
	for _, undone := range []string{"undone~refund", "paid"} {
		b.becomes(intent.UndoID(undone), intent.Succeeded, 0, 0)
		must.Equal(t, "the recharges of "+undone, b.Provider.Effects("back-"+intent.Root(undone)), 1)
	}

	t.Log("A refusal is not sent again either.")
	b.kill("refused")
	b.open("/console/dead?action=replay")
	b.write(note, "my reason")
	b.write("input[name=rate]", "fast")
	b.click("Replay 1", 400)
	b.click("Overview", 200)
	b.goBy(-1)
	b.shows("1 would be replayed")
	must.Equal(t, "the note", b.notes(), "my reason")
}

func TestADryRunTakesWhatItsFormShows(t *testing.T) {
	b := newFleet(t, configuration).browse()
	b.kill("first", "second")
	b.Provider.Script("chosen", faulty.Refuse(401))
	b.rest(intent.Intent{ID: "chosen", Tool: "recharge", Args: order("chosen", 1)}, intent.Dead)
	b.open("/console/sign-in?code=magic")
	b.click("Dead letters", 200)
	b.write("select[name=tool]", "recharge")
	b.click("Dry run a discard", 200)
	b.shows("Discard this one", "1 of recharge, with the cause fatal")
	b.write(note, "not wanted")
	b.click("Discard 1", 200)
	b.becomes("chosen", intent.Failed, 1, 0)
	b.becomes("first", intent.Dead, 1, 0)
	b.becomes("second", intent.Dead, 1, 0)
}

func TestOneBoxFindsAnOrder(t *testing.T) {
	b := newFleet(t, strings.Replace(configuration, "    breaker: false\n", "    breaker: false\n    about: [args.order]\n", 1)).browse()
	b.rest(intent.Intent{ID: "refund-order-1042", Tool: "pay", Args: order("sofa", 1)}, intent.Succeeded)
	b.rest(intent.Intent{ID: "goodwill", Tool: "pay", Args: order("1042", 1)}, intent.Succeeded)
	b.stall("exchange-1042")
	b.open("")
	b.signIn("lead")
	b.click("Search", 200)
	b.load(200, chromedp.SendKeys(chromedp.CSS("input[name=q]"), "1042\r"))
	b.shows("Plans", "exchange-1042", "Intents", "goodwill", "About 1042", "refund-order-1042", "About sofa")
	b.click("refund-order-1042", 200)
	b.shows("Timeline")
}

func TestAnotherOperatorSignsInFromASecondTab(t *testing.T) {
	b := newFleet(t, configuration).browse()
	large := b.held("large")
	b.open("/console/cases/" + large)
	b.signIn("lead")

	ctx, closeSecond := chromedp.NewContext(b.ctx)
	must.Get(chromedp.Run(ctx, chromedp.Navigate(b.url+"/console/sign-in")))(t)
	(&tab{b.site, ctx}).signIn("deputy")
	closeSecond()

	b.sees("You are now signed in as deputy")
	b.write(note, "my words")
	b.click("Approve", 403)
	b.sees("You are now signed in as deputy")
	b.sees("my words")
	b.becomes("large", intent.Held, 0, 0)
	b.click("Back to the page", 200)
	b.write(note, "in my own name")
	b.click("Approve", 200)
	b.shows("deputy", "Sign out", "Approved by deputy")
}

// lock holds a table against everybody, until the function that it returns is called.
func (s *site) lock(table string) (release func()) {
	s.T.Helper()
	tx := must.Get(s.DB.Begin(s.T.Context()))(s.T)
	release = func() { _ = tx.Rollback(context.Background()) } // a second call finds it ended
	s.T.Cleanup(release)
	must.Get(tx.Exec(s.T.Context(), "LOCK "+s.Namespace+"."+table))(s.T)
	return release
}

func TestANoteOutlivesAnOutage(t *testing.T) {
	b := newFleet(t, configuration).browse()
	address := "/console/cases/" + b.held("large")
	b.open(address)
	b.signIn("lead")
	b.write(note, "my words")

	t.Log("No executor answers.")
	stop := b.intercept(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no executor", http.StatusBadGateway) })
	b.click("Approve", 502)
	stop()
	b.open(address)
	must.Equal(t, "the note", b.notes(), "my words")

	t.Log("The database does not answer.")
	release := b.lock("sessions")
	b.click("Approve", 503)
	release()
	b.click("Back to the page", 200)
	must.Equal(t, "the note", b.notes(), "my words")
	b.click("Approve", 200)
	b.shows("Approved by lead", "my words")
	b.becomes("large", intent.Succeeded, 1, 1)
}

func TestOneSlowCountDoesNotFreezeTheOverview(t *testing.T) {
	b := newFleet(t, configuration).browse()
	b.open("/console/sign-in?code=magic")
	b.open("/console/tools")
	const none = `/Backlog\s+none/.test(document.body.innerText)`
	b.await(none)

	// An executor that rested in proportion to this count would outlast the test's patience.
	release := b.lock("intents")
	b.sees("not known now")
	must.Equal(t, "an old figure is shown as none", run(b, chromedp.Evaluate[bool](none)), false)
	release()
	b.kill("first")
	b.sees("1 dead")
	b.await(none)
}
