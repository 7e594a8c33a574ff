package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

const oncePerOrder = `pay: {USUAL, same_effect: {key: args.order, ignore: [note]}}`

func refundOf(id string, amount int) string {
	return fmt.Sprintf(`{"id":%q,"tool":"pay","args":{"order":"a","amount":%d,"note":%[1]q}}`, id, amount)
}

func nextAndDiffers(v intent.View) string { return fmt.Sprintf("%s:%s%v", v.ID, v.Next, v.Differs) }

func TestADuplicateThatAsksForSomethingElseIsNotDone(t *testing.T) {
	d := newSite(t).start(oncePerOrder)
	d.rest(refundOf("first", 512), intent.Succeeded)
	more := d.rest(refundOf("more", 9000), intent.Duplicate)
	must.Equal(t, "another amount", nextAndDiffers(more), "more:stop[amount]")
	must.Contain(t, more.Advice, "512 there and 9000 here", "was not done", "repeat_of")
	must.Equal(t, "another note", nextAndDiffers(d.rest(refundOf("noted", 512), intent.Duplicate)), "noted:use_result[]")
	must.Equal(t, "sent again", nextAndDiffers(d.rest(refundOf("more", 9000), intent.Duplicate)), "more:stop[amount]")
	must.Equal(t, "read again", nextAndDiffers(d.view("more", "")), "more:stop[amount]")
	page := as[intent.Page[intent.View]](d.call("bot", "GET /v1/intents", ""), 200)
	must.Equal(t, "the list", join(page.Items, nextAndDiffers), "noted:use_result[] more:stop[amount] first:use_result[]")

	theirs := as[intent.View](d.call("peer", "POST /v1/intents?wait=1m", refundOf("theirs", 9000)), 200)
	listed := as[intent.Page[intent.View]](d.call("peer", "GET /v1/intents", ""), 200).Items
	must.Equal(t, "another agent's list", len(listed), 1)
	for _, v := range append(listed, theirs) {
		must.Equal(t, "another agent's", nextAndDiffers(v), "theirs:stop[amount]")
		if strings.Contains(v.Advice, "512") || v.Result != nil {
			t.Errorf("another agent learns values: %+v", v)
		}
	}
	d.WantCounts("a", 1, 1)

	d.rest(strings.Replace(refundOf("meant", 9000), "{", `{"repeat_of":"first",`, 1), intent.Succeeded)
	d.WantCounts("a", 2, 2)
}

func TestADuplicateThatDiffersWaitsForItsTwinAndThenStops(t *testing.T) {
	d := newSite(t).start(oncePerOrder)
	answer := make(chan struct{})
	d.Provider.Script("a", faulty.HangUntil(answer))
	as[intent.View](d.call("bot", "POST /v1/intents", refundOf("first", 512)), 200, 201, 202)
	early := as[intent.View](d.call("bot", "POST /v1/intents", refundOf("more", 9000)), 200, 201, 202)
	must.Equal(t, "while its twin runs", nextAndDiffers(early), "more:wait[amount]")
	close(answer)
	d.ends("first", intent.Succeeded)
	must.Equal(t, "once its twin has succeeded", nextAndDiffers(d.view("more", "")), "more:stop[amount]")
	d.WantCounts("a", 1, 1)
}
