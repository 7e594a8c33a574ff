package engine_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/tool"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A counter is a provider that counts its effects. It answers once proceed is closed.
type counter struct {
	effects atomic.Int32
	proceed chan struct{}
}

func (c *counter) Prepare(intent.Call) (tool.Request, error)     { return c, nil }
func (*counter) Lookup(context.Context, intent.Call) tool.Answer { return tool.Answer{} }
func (*counter) Digest() classifier.Digest                       { return classifier.Digest{1} }

func (c *counter) Send(context.Context) tool.Reply {
	c.effects.Add(1)
	<-c.proceed
	return tool.Reply{Verdict: classifier.Succeeded}
}

func catalogWith(namespace, token string, only *tool.Tool) *catalog.Catalog {
	return catalog.New(catalog.Spec{Namespace: namespace, Tools: map[string]*tool.Tool{only.Name: only}, Callers: map[string]access.Actor{token: {Name: "bot"}}})
}

func TestASwapChangesToolsAndCallersAndCutsNoCallShort(t *testing.T) {
	t.Parallel()
	site, provider := testsite.Unmigrated(t, teststack.Shared(t)), &counter{proceed: make(chan struct{})}
	e := must.Get(engine.New(engine.Config{Pool: site.DB, Conn: site.JS.Conn(), Slots: 4}, catalogWith(site.Namespace, "old", tool.New("pay", provider))))(t)
	must.NoError(t, e.Prepare(t.Context(), true))
	site.Background(e.Run)
	<-e.Ready()
	submit := func(id, tool string, wait time.Duration) *intent.View {
		submission := must.Get(intent.Parse([]byte(`{"id": "` + id + `", "tool": "` + tool + `"}`)))(t)
		return must.Get(e.Service.SubmitIntent(t.Context(), access.Actor{Name: "bot"}, submission, service.Wait{For: wait}))(t)
	}
	must.Equal(t, "the first call", submit("a", "pay", 0).State, intent.Running)

	for _, refused := range []*catalog.Catalog{catalogWith(site.Namespace, "new", tool.New("mail", nil)), catalogWith("other", "new", tool.New("mail", provider))} {
		if e.Swap(t.Context(), refused) == nil || e.Service.Catalog().Tool("pay") == nil {
			t.Error("a catalog that cannot run was put in force")
		}
	}
	must.NoError(t, e.Swap(t.Context(), catalogWith(site.Namespace, "new", tool.New("mail", provider))))
	close(provider.proceed)

	must.Equal(t, "the call in flight", submit("a", "pay", time.Minute).State, intent.Succeeded)
	must.Equal(t, "a call of the new tool", submit("b", "mail", time.Minute).State, intent.Succeeded)
	must.Equal(t, "a call of the tool that went", submit("c", "pay", 0).State, intent.Ready)
	must.Equal(t, "effects", provider.effects.Load(), 2)
	_, oldKnown := e.Service.Catalog().Caller("old")
	_, newKnown := e.Service.Catalog().Caller("new")
	must.Equal(t, "which tokens are known", [2]bool{oldKnown, newKnown}, [2]bool{false, true})
	teststack.Eventually(t, "every slot to be free", func() bool {
		held, _ := e.Slots()
		return held == 0
	})
}

func TestRetriesHaveTheSameBoundsAsInTheFile(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*classifier.Retry){
		"Retry.AfterLookup is 101": func(r *classifier.Retry) { r.AfterLookup = catalog.MaxAttempts + 1 },
		"at most 30 days":          func(r *classifier.Retry) { r.Max = classifier.MaxRetryAfter + 1 },
	} {
		pay := tool.New("pay", &counter{})
		pay.Contract.Retry.AfterLookup, pay.Contract.Retry.Max = catalog.MaxAttempts, classifier.MaxRetryAfter
		must.NoError(t, catalogWith("semel", "", pay).Check())
		change(&pay.Contract.Retry)
		if _, err := engine.New(engine.Config{}, catalogWith("semel", "", pay)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
