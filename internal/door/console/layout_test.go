//go:build browser

package console_test

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

var shots = flag.String("shots", "", "a folder in which to save a picture of every page")

// faults lists what would trouble a phone's user, or a keyboard's.
const faults = `[
	...(document.documentElement.scrollWidth > innerWidth ? ["the page is wider than the screen"] : []),
	...[...document.querySelectorAll(".card, .rows > li, .notice")].filter(e => e.scrollWidth > e.clientWidth).map(e => "cut off: " + e.innerText),
	...[...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")].filter(e => !e.labels.length).map(e => "no label: " + e.name),
	...brokenWords().map(word => "broken: " + word),
].join("; ")`

// brokenWords finds the words that run over two lines. One of more than 20 characters is an id or a key, which must.
const brokenWords = `function brokenWords() {
	const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
	while (texts.nextNode()) {
		for (const run of texts.currentNode.data.matchAll(/(?<![^\s-])[^\s-]{1,20}(?![^\s-])/g)) {
			for (const word of run[0].matchAll(/[a-z0-9_]+/gi)) {
				const range = new Range(), start = run.index + word.index;
				range.setStart(texts.currentNode, start);
				range.setEnd(texts.currentNode, start + word[0].length);
				if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(run[0]);
			}
		}
	}
	return broken;
};`

// look checks the page wide and light, and narrow and dark.
func (b *tab) look(name string) {
	b.T.Helper()
	for _, screen := range []struct {
		name, scheme, background string
		width, height            int64
	}{{"wide", "light", "rgb(245, 246, 248)", 1200, 700}, {"narrow", "dark", "rgb(18, 21, 26)", 320, 640}} {
		run(b, chromedp.EmulateViewport(screen.width, screen.height))
		must.Get(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}}))(b.T)
		must.Equal(b.T, name+", "+screen.name, run(b, chromedp.Evaluate[string](brokenWords+faults)), "")
		must.Equal(b.T, "the background", run(b, chromedp.Evaluate[string]("getComputedStyle(document.body).backgroundColor")), screen.background)
		if *shots != "" {
			must.NoError(b.T, os.WriteFile(filepath.Join(*shots, name+"-"+screen.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
}

func TestEveryPageFitsAPhone(t *testing.T) {
	b := newSite(t).browse()
	b.open("/console")
	b.look("sign-in")
	b.signIn("lead")
	b.look("inbox-empty")

	approval, doubt, stalled := b.held("refund-order-1042"), b.doubt("refund-order-1057", faulty.LoseReply), b.stall("order-1063")
	b.overdue("payout-december")
	b.kill("refund-order-1071", "refund-order-1072")
	letter := b.unreadable(`{"id": "refund-order-1080", "tool": "pay", "args": {"amount": 1500,}}`)
	b.Provider.Script("1090", faulty.Refuse(429), faulty.LoseReply)
	b.rest(intent.Intent{ID: "recharge-order-1090", Tool: "recharge", Args: order("1090", 2500)}, intent.Succeeded)
	for i := range 30 {
		b.rest(intent.Intent{ID: fmt.Sprint("refund-order-", 900+i), Tool: "pay", Args: order(fmt.Sprint(900+i), 1200)}, intent.Succeeded)
	}
	b.Exec("UPDATE {schema}.intents SET created_at = created_at - right(id, 2)::int * right(id, 2)::int % 23 * interval '1h' WHERE id LIKE 'refund-order-9__'")
	lead := b.as("lead")
	lead.open("/console/tools").press("Pause payout", "note", "The bank is closed until Monday.").is(200)
	closed := b.held("refund-order-1038")
	lead.open("/console/cases/"+closed).press("Deny", "note", "It was already made good with a voucher.").is(200)

	visit := func(pages ...string) {
		for i := 0; i < len(pages); i += 2 {
			b.open("/console" + pages[i+1])
			b.await(`!document.querySelector("[data-counting]")`)
			b.look(pages[i])
		}
	}
	visit("inbox", "", "case-approval", "/cases/"+approval, "case-doubt", "/cases/"+doubt, "case-plan", "/cases/"+stalled, "case-closed", "/cases/"+closed,
		"intent", "/intents/recharge-order-1090", "intent-doubt", "/intents/refund-order-1057", "plan", "/plans/order-1063",
		"search", "/intents?q=order-10", "overview", "/tools", "letter", "/dead/"+letter, "dead", "/dead")
	b.click("Dry run a replay", 200)
	b.look("dry-run")
	b.write(note, "The key is renewed.")
	b.click("Replay 2", 200)
	b.look("result")
	b.as("boss").open("/console/dead/"+letter).press("Dry run a discard").press("Discard 1", "note", "The agent has sent it again.").is(200)
	b.Provider.Script("back-order-1063", faulty.RefuseWith(401, `{"error":{"message":"the API key has expired"}}`, nil))
	lead.open("/console/plans/order-1063").press("Undo it", "note", "The customer keeps the order.").is(200)
	b.becomes("order-1063~refund~undo", intent.Dead, 0, 0)
	visit("closed-messages", "/closed-messages", "letter-closed", "/dead/"+letter, "plan-dead-undo", "/plans/order-1063")
	b.load(404, chromedp.Navigate(b.url+"/console/cases/none"))
	b.look("not-found")
	visit("hostile-case", "/cases/"+b.mischief(), "hostile-inbox", "", "hostile-plan", "/plans/?id="+url.QueryEscape(hostile))
}
