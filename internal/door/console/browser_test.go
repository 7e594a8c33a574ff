//go:build browser

package console_test

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

// A tab is Chromium, showing one site.
type tab struct {
	*site
	ctx context.Context
}

// browse starts a browser. The test fails if a script throws, or if the policy blocks anything.
func (s *site) browse() *tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		s.T.Fatal("these tests need Chromium on the PATH, as `chromium`; on Debian, install the package of that name")
	}
	// chromedp turns the sandbox off only for root, under whom Chromium would not start with it.
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 800))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				s.T.Errorf("the browser says: %s", message)
			}
		}
	}()
	s.T.Cleanup(func() {
		closeTab()
		stop()
		<-read
	})
	return &tab{s, ctx}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return must.Get(chromedp.Run(ctx, action))(b.T)
}

// load does what leads to another page, and wants this status of it.
func (b *tab) load(status int, step chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	must.Equal(b.T, "the status", int(must.Get(chromedp.RunResponse(ctx, step))(b.T).Status), status)
}

func (b *tab) open(path string) { b.T.Helper(); b.load(200, chromedp.Navigate(b.url+path)) }

func labelled(label string) chromedp.Search {
	return chromedp.Search(fmt.Sprintf(`//*[self::a or self::button or self::summary][starts-with(normalize-space(), %q)]`, label))
}

func (b *tab) click(label string, status int) {
	b.T.Helper()
	b.load(status, chromedp.Click(labelled(label)))
}

func (b *tab) write(field, text string) {
	b.T.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS(field), text))
}

// await waits, without loading the page again, until a script's expression holds.
func (b *tab) await(expression string) {
	b.T.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[chromedp.Void](expression, chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(time.Minute))); err != nil {
		b.T.Fatalf("%s: %v\n%s", expression, err, run(b, chromedp.Evaluate[string]("document.body.innerText")))
	}
}

func (b *tab) sees(words string) {
	b.T.Helper()
	b.await("document.body.innerText.includes(" + strconv.Quote(words) + ")")
}

func (b *tab) signIn(operator string) {
	b.T.Helper()
	b.load(200, chromedp.SendKeys(chromedp.CSS("input[type=password]"), operator+tokenTail+kb.Enter))
}

const note = "textarea[name=note]"

func TestInABrowser(t *testing.T) {
	b := newSite(t).browse()
	large, paid := b.held("large"), b.doubt("paid", faulty.LoseReply)
	b.kill("first", "second")

	t.Log("Without the role there is no button, and a form made by hand is refused.")
	b.open("/console/cases/" + large)
	b.signIn("helpdesk")
	b.sees("You may not decide this")
	must.Equal(t, "what a script sees of the cookie", run(b, chromedp.Evaluate[string]("document.cookie")), "")
	run(b, chromedp.Evaluate[chromedp.Void](`{
		const form = document.getElementById("sign-out");
		form.action = location.pathname;
		form.insertAdjacentHTML("beforeend", '<input name="decision" value="approve"><input name="note" value="fine">');
	}`))
	b.click("Sign out", 403)
	b.sees("which helpdesk does not hold")
	b.becomes("large", intent.Held, 0, 0)
	b.click("Sign out", 200)

	t.Log("The lead approves by keyboard.")
	b.signIn("lead")
	b.load(200, chromedp.Steps(chromedp.Focus(labelled("Approval large")), chromedp.KeyEvent(kb.Enter)))
	b.write(note, "photos seen"+kb.Tab)
	b.load(200, chromedp.KeyEvent(kb.Enter))
	b.sees("Approved by lead")
	b.becomes("large", intent.Succeeded, 1, 1)

	t.Log("She settles a doubt. Enter in a field decides nothing.")
	b.open("/console/cases/" + paid)
	b.write(note, "it is in the books")
	run(b, chromedp.Click(labelled("Add what you found")))
	b.write("input[name=reference]", "rec"+kb.Enter+"_1")
	b.click("It happened", 200)
	b.sees("Settled as happened by lead")
	b.becomes("paid", intent.Succeeded, 1, 1)
	must.Equal(t, "the reference", b.view("paid").Reference, "rec_1")

	t.Log("She replays the dead letters, after a dry run.")
	b.click("Dead letters", 200)
	b.click("Dry run a replay", 200)
	b.sees("2 would be replayed")
	b.becomes("first", intent.Dead, 1, 0)
	b.write(note, "the key is renewed")
	b.click("Replay 2", 200)
	b.sees("Replayed 2")
	b.becomes("first", intent.Succeeded, 2, 1)
	b.becomes("second", intent.Succeeded, 2, 1)
}

func TestARefreshKeepsWhatIsBeingTyped(t *testing.T) {
	b := newSite(t).browse()
	large := b.held("large")
	typing := func(text string) {
		t.Helper()
		must.Equal(t, "the focused note", run(b, chromedp.Evaluate[string]("document.activeElement.value")), text)
	}
	b.open("/console/sign-in?code=magic")
	run(b, chromedp.Focus(labelled("Approval large")))
	b.overdue("late")
	b.await(`/late.*overdue.*large/s.test(document.body.innerText)`)
	inOrder(t, run(b, chromedp.Evaluate[string]("document.activeElement.innerText")), "Approval", "large")

	b.click("Overview", 200)
	run(b, chromedp.Click(labelled("Pause")))
	b.write("details[open] "+note, "half a th")
	b.kill("first")
	b.sees("1 dead")
	run(b, chromedp.KeyEvent("ought"))
	typing("half a thought")

	t.Log("Corrected arguments outlive a reload together with their note.")
	b.stall("plan")
	b.open("/console/plans/plan")
	run(b, chromedp.Click(labelled("Resume with")))
	run(b, chromedp.Evaluate[chromedp.Void](`document.querySelector("[name=args]").select()`))
	run(b, chromedp.KeyEvent(`{"order": "mended"}`+kb.Tab+"corrected"))
	b.open("/console/plans/plan")
	b.load(200, chromedp.Click(chromedp.CSS("button[value=resume]")))
	b.sees("plan~close")
	must.Equal(t, "effects of the corrected step", b.Provider.Effects("mended"), 1)

	t.Log("A note outlives its session, and then its case.")
	b.open("/console/cases/" + large)
	b.write(note, "my words")
	b.Exec("DELETE FROM {schema}.sessions")
	b.sees("You are no longer signed in")
	b.click("Approve", 401)
	b.signIn("lead")
	run(b, chromedp.Focus(chromedp.CSS(note)))
	typing("my words")
	b.as("deputy").open("/console/cases/"+large).press("Deny", "note", "too much").is(200)
	b.sees("Denied by deputy")
	typing("my words")
	b.click("Approve", 409)
	b.sees("Your decision changed nothing")
	b.becomes("large", intent.Failed, 0, 0)
}
