//go:build pgbouncer

package library_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/tool"
)

func TestYourOwnPoolBehindPgBouncer(t *testing.T) {
	const setting = "default_query_exec_mode=cache_describe"
	s := newExecutorSite(t)
	pooled := s.PgBouncer(t)
	e, stop := s.run(semel.Config{Pool: (&teststack.Stack{DatabaseURL: pooled + "?" + setting}).Pool(t), Tools: []*tool.Tool{echoTool[bumpArgs]("a")}})
	wantView(t, s.do(e, "1", "a", `{"by":1}`), intent.Succeeded, 1, `{"by":1}`)
	stop()

	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must.NoError(s.T, err)
	defer func() { _ = log.Close() }()
	e, err = semel.NewExecutor(semel.Config{
		Pool: (&teststack.Stack{DatabaseURL: pooled}).Pool(t), Conn: s.JetStream(t).Conn(), Namespace: s.Namespace, Log: zerolog.New(log),
	})
	must.NoError(s.T, err)
	ctx, cancel := context.WithCancel(s.ctx)
	ended := make(chan error, 1)
	defer func() { cancel(); <-ended }()
	go func() { ended <- e.Run(ctx) }()
	teststack.Eventually(t, "the log to name the setting", func() bool {
		text, _ := os.ReadFile(log.Name())
		return strings.Contains(string(text), setting)
	})
}
