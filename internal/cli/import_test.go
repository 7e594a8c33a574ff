package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

const testMap = `
agent: bot
id: '"old-" + string(message.sequence)'
tool: '"pay"'
args: '{"order": message.body.order, "n": message.body.n, "from": message.headers["origin"]}'
`

// oldStream makes a stream with these messages, on the subject NAME.in unless another is given.
func (w *world) oldStream(suffix string, settings jetstream.StreamConfig, bodies ...string) (string, jetstream.Stream) {
	w.Helper()
	js := w.JetStream(w.T)
	settings.Name = w.Namespace + suffix
	settings.Subjects = append(settings.Subjects, settings.Name+".in")
	stream, err := js.CreateStream(w.Context(), settings)
	for i := 0; err == nil && i < len(bodies); i++ {
		header := nats.Header{"Origin": {"shop"}, "Nats-Sequence": {"1"}}
		_, err = js.PublishMsg(w.Context(), &nats.Msg{Subject: settings.Name + ".in", Data: []byte(bodies[i]), Header: header})
	}
	if err != nil {
		w.Fatal(err)
	}
	return settings.Name, stream
}

func (w *world) importing(stream string, flags ...string) result {
	return w.sam("dead import --stream "+stream+" --nats "+w.NATSURL, flags...)
}

func TestImportLeavesAWorkQueueAsItWas(t *testing.T) {
	w := newWorld(t)
	const digits = "123456789012345678901234567890.10"
	name, stream := w.oldStream("OLD", jetstream.StreamConfig{Retention: jetstream.WorkQueuePolicy, AllowDirect: true},
		`{"order": "a", "n": `+digits+`}`, "deleted", "not json", `{"n": 1}`, `{"order": "b", "n": 9007199254740993}`)
	if err := stream.DeleteMsg(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	mapping := tempFile(t, testMap)
	w.importing(name, "--map", mapping, "--dry-run").is(1, "would import 2, skip 0 and refuse 2", digits, `"from":"shop"`)
	w.sam("intent list").is(0, "No intent")
	w.importing(name, "--map", mapping).is(1, name+" #3: args:", "not JSON", name+" #4: args:", "2 imported")
	w.importing(name, "--map", mapping).is(1, "0 imported, 2 skipped")
	w.sam("intent show old-1").is(0, "old-1 unknown", digits, `"from":"shop"`)
	w.sam("intent show old-5").is(0, "9007199254740993")
	if info, err := stream.Info(t.Context()); err != nil || info.State.Msgs != 4 || info.State.Consumers != 0 {
		t.Errorf("the stream is now %+v, %v", info, err)
	}
	w.effects(map[string]int{"a": 0, "b": 0})
	w.importing(name, "--map", tempFile(t, testMap+"\n---\n"+testMap)).is(1, "a second YAML document")
	w.importing(name, "--map", tempFile(t, "")).is(1, "must have the keys")
	w.importing("NONE").is(1, `no stream "NONE"`)
	w.importing(name, "--map", tempFile(t, "agent: a.b\ntool: pay\nidd: x\nargs: {a: message.body}")).
		is(1, ":1: agent", ":2: tool", "quotes within quotes", ":3: idd", ":4: args", "id is missing")
}

func TestImportsDryRunWarnsOfAWrongMap(t *testing.T) {
	t.Parallel()
	w := &world{T: t, Site: testsite.New(t, teststack.Shared(t))}
	w.url = servertest.Start(t, servertest.Config(t, w.Stack, fmt.Sprintf(`
agents: {bot: {tools: [pay]}}
operators: {sam: {token: token-of-sam, roles: [admin]}}
tools: {pay: {http: {url: %q}, input: {type: object, properties: {n: {type: integer}}}}}`, w.Provider.URL())), server.Options{})
	name, _ := w.oldStream("OLD", jetstream.StreamConfig{}, `{"order": "a", "n": 1}`, `{"order": "\u001b[2J", "n": "two"}`)
	r := w.importing(name, "--map", tempFile(t, testMap), "--dry-run").is(0, "old-2: its arguments break the schema of pay", `"n":"two"`)
	if strings.Contains(r.stderr, "old-1") || strings.Contains(r.stdout, "\x1b") {
		t.Errorf("got %q and %q", r.stdout, r.stderr)
	}
	first := decode[importPreview](w.importing(name, "--map", tempFile(t, strings.Replace(testMap, "bot", "bit", 1)), "--dry-run", "--json").is(0)).Items[0]
	must.Contain(t, first.Warning+string(first.Args), `no agent "bit"`, `"order"`)
}

func TestImportTakesItsBrokerFromTheEnvironment(t *testing.T) {
	stack := teststack.Shared(t)
	// An import of a stream that is missing ends before it calls the executor.
	line := []string{"dead", "import", "--stream", "NONE", "--url", fmt.Sprintf("http://127.0.0.1:%d", teststack.FreePort(t)), "--token", "unused"}
	t.Setenv("SEMEL_IMPORT_NATS_URL", stack.NATSURL+"\n")
	run(t, "", line...).is(1, `no stream "NONE"`)
	t.Setenv("SEMEL_IMPORT_NATS_URL", "nats://me:hunter2%@127.0.0.1:port")
	if r := run(t, "", line...).is(1, "cannot be read"); strings.Contains(r.stderr, "hunter2") {
		t.Errorf("the password is in %q", r.stderr)
	}
	run(t, "", append(line, "--nats", stack.NATSURL)...).is(1, `no stream "NONE"`)
}

func TestImportFollowsAdvisories(t *testing.T) {
	w := newWorld(t)
	source, stream := w.oldStream("WORK", jetstream.StreamConfig{}, `{"order": "gone", "n": 1}`, `{"order": "kept", "n": 2}`)
	stale := fmt.Sprintf(`{"type": "io.nats.jetstream.advisory.v1.max_deliver", "stream": %q, "stream_seq": 2, "timestamp": "2001-01-01T00:00:00Z"}`, source)
	name, _ := w.oldStream("DLQ", jetstream.StreamConfig{Subjects: []string{"$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES." + source + ".*"}}, stale)
	consumer, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{MaxDeliver: 1, AckWait: 10 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	consuming, err := consumer.Consume(func(jetstream.Msg) {})
	if err != nil {
		t.Fatal(err)
	}
	defer consuming.Stop()
	teststack.Eventually(t, "the advisories", func() bool { return len(w.Messages(t, name)) == 3 })
	if err := stream.DeleteMsg(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	w.importing(name, "--map", tempFile(t, testMap), "--not-executed", "--note", "it never connected").
		is(1, "newer than the advisory", source+" #1, which is no longer there", "1 imported")
	w.sam("dead replay old-2 --note go --yes").is(0)
	w.sam("intent show old-2 --wait 1m").is(0)
	w.effects(map[string]int{"kept": 1, "gone": 0})
}

func TestImportWithNoMapSpansBatches(t *testing.T) {
	w := newWorld(t)
	bodies := []string{`{"id": "wrong", "tool": "nonesuch"}`}
	for i := range 110 {
		bodies = append(bodies, pay(fmt.Sprint("old-", i), 1))
	}
	name, _ := w.oldStream("OLD", jetstream.StreamConfig{}, bodies...)
	if r := w.importing(name, "--dry-run"); r.code != 1 || !strings.Contains(r.stderr, "--agent") {
		t.Errorf("with no agent: %d, %.300s", r.code, r.stderr)
	}
	w.importing(name, "--agent", "bot").is(1, name+" #1:", "nonesuch", "110 imported")
	if page := decode[intent.Page[intent.View]](w.sam("intent list --state unknown --limit 0 --json")); len(page.Items) != 110 {
		t.Errorf("%d are on record", len(page.Items))
	}
}
