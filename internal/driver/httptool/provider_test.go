package httptool_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/tool"
)

type received struct {
	*http.Request
	body string
}

// A provider records each request before its handler sees it.
type provider struct {
	*httptest.Server
	mu  sync.Mutex
	log []received
}

func unstarted(t *testing.T, handle http.HandlerFunc) *provider {
	p := &provider{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		p.log = append(p.log, received{r.Clone(r.Context()), string(body)})
		p.mu.Unlock()
		if handle != nil {
			handle(w, r)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func serve(t *testing.T, handle http.HandlerFunc) *provider {
	p := unstarted(t, handle)
	p.Start()
	return p
}

func (p *provider) requests() []received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

// declare compiles a tool, in which BASE stands for base.
func declare(t testing.TB, base, declaration string) tool.Driver {
	t.Helper()
	c, err := config.Parse("test.yaml", []byte("tools: {pay: {"+strings.ReplaceAll(declaration, "BASE", base)+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return c.Tools["pay"].Driver
}

func callWith(args string) intent.Call {
	return intent.Call{ID: "a", Key: "the-key", Args: intent.NewArgs([]byte(args))}
}

func prepare(t testing.TB, driver tool.Driver, args string) tool.Request {
	t.Helper()
	request, err := driver.Prepare(callWith(args))
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func send(t *testing.T, driver tool.Driver, args string) tool.Reply {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return prepare(t, driver, args).Send(ctx)
}
