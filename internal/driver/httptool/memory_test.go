package httptool_test

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/tool"
)

func TestAReplyThatWaitsForMemoryOutlastsItsCall(t *testing.T) {
	t.Parallel()
	page := `{"id":"x","ok":true,"data":[` + strings.Repeat(`{"n":1},`, 20_000) + `0]}`
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		out := io.Writer(w)
		if r.URL.Path == "/packed" {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			defer func() { _ = packer.Close() }()
			out = packer
		}
		_, _ = io.WriteString(out, page)
	})
	for _, c := range []struct {
		path string
		full memory.Use
	}{{"/plain", memory.Replies}, {"/packed", memory.Replies}, {"/plain", memory.Decoding}} {
		driver := declare(t, p.URL+c.path, `http: {url: "BASE"}, reference: response.body.id, classify: [{when: "!response.body.ok", verdict: semantic}]`)
		budget := memory.New(1 << 20)
		hog, account := budget.Open(t.Context(), "other"), budget.Open(t.Context(), "pay")
		hog.Set(memory.Arriving, 1<<20)
		hog.Set(c.full, 1<<20)
		ctx, end := context.WithCancel(account)
		request, replies := prepare(t, driver, `{}`), make(chan tool.Reply)
		go func() { replies <- request.Send(ctx) }()
		teststack.Eventually(t, "the reply to wait", func() bool { return budget.Crowded("pay") })
		resume := account.Pause() // This stands for a long wait.
		end()
		hog.Close()
		reply := <-replies
		resume()
		account.Close()
		must.DeepEqual(t, []any{reply.Verdict, reply.Reference, len(reply.Result)}, []any{classifier.Succeeded, "x", len(page)})
	}
}
