package mcptool_test

import (
	"context"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/tool"
)

func TestAnAnswerThatWaitsForMemoryOutlastsItsCall(t *testing.T) {
	everyWay(t, func(r *rig) {
		r.declare("", "")
		budget, pad := memory.New(1<<20), strings.Repeat("x", 100<<10)
		hog, account := budget.Open(r.Context(), "other"), budget.Open(r.Context(), "make")
		defer account.Close()
		hog.Set(memory.Arriving, 1<<20)
		hog.Set(memory.Replies, 1<<20)
		ctx, end := context.WithCancel(account)
		replies := make(chan tool.Reply)
		go func() { replies <- r.send(ctx, `{"then":"go on","pad":"`+pad+`"}`) }()
		teststack.Eventually(r.T, "the answer to wait", func() bool { return budget.Crowded("make") })
		resume := account.Pause() // This stands for a long wait.
		defer resume()
		end()
		hog.Close()
		if reply := <-replies; reply.Verdict != classifier.Succeeded || !strings.Contains(string(reply.Result), pad) {
			r.Errorf("got %s: %s", reply.Verdict, reply.Detail)
		}
	})
}
