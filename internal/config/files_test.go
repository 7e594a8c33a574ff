package config

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

// inFolder writes files into a new folder, and loads its semel.yaml.
func inFolder(t *testing.T, files map[string]string) (c *Config, save func(name, text string) (path string)) {
	folder := t.TempDir()
	save = func(name, text string) string {
		path := filepath.Join(folder, name)
		must.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	for name, text := range files {
		save(name, text)
	}
	return must.Get(Load(filepath.Join(folder, "semel.yaml")))(t), save
}

func TestOnlyASettledTextIsAChange(t *testing.T) {
	t.Parallel()
	c, save := inFolder(t, map[string]string{"semel.yaml": "agents: {bot: {token: '${file:secret}'}}", "secret": "old"})
	var watch Watch
	var changes []string
	const missing = "missing"
	for _, step := range []struct {
		text  string
		polls int
	}{{missing, 3}, {"", 3}, {" \n", 3}, {"old\n", 3}, {"ne", 1}, {"\ufeffnew\r\n", 5}, {"\x00\x00\x00", 3}} {
		path := save("secret", step.text)
		if step.text == missing {
			must.NoError(t, os.Remove(path))
		}
		for range step.polls {
			if changed, isNews := watch.Poll(c); isNews && len(changed) > 0 {
				changes = append(changes, changed[path])
			}
		}
	}
	must.DeepEqual(t, changes, []string{"new"})
}

func TestOneBrokenFileHoldsUpNoOtherRotation(t *testing.T) {
	t.Parallel()
	c, save := inFolder(t, map[string]string{
		"semel.yaml": "agents: {a: {token: '${file:a}'}, b: {token: '${file:b}'}}", "a": "the-first-of-a", "b": "the-first-of-b",
	})
	save("semel.yaml", "half an edit")
	next, err := c.Rotate(map[string]string{save("a", ""): "has a space", save("b", ""): "the-second-of-b"})
	if err == nil || next == nil {
		t.Fatalf("got %v, %v", next, err)
	}
	must.Contain(t, err.Error(), "agents.a.token")
	must.DeepEqual(t, next.ChangesSince(c), []Change{{"agents.b", "changed"}})
	must.Equal(t, "what is left", next.Secrets.Scrub("the-first-of-b the-second-of-b"), "[redacted] [redacted]")
}

func TestAReloadKeepsAndNamesWhatOnlyAStartCanChange(t *testing.T) {
	t.Parallel()
	const tools = "tools: {note: {sql: {query: SELECT 1}}}\n"
	c, save := inFolder(t, map[string]string{"semel.yaml": tools + "namespace: one\ndatabase: '${file:db}'", "db": "postgres://u:first-one@db/x"})
	save("semel.yaml", tools+"namespace: two\ndatabase: '${file:db}'\nslots: 3\npublic_url: https://semel.example")
	save("db", "postgres://u:second-one@db/x")
	next := must.Get(c.Reload())(t)
	must.DeepEqual(t, next.ChangesSince(c), []Change{{"public_url", "added"}})
	next = must.Get(next.Reload())(t)
	must.DeepEqual(t, next.NeedRestart, []string{"database", "namespace", "slots"})
	must.DeepEqual(t, []any{next.Database, next.Slots, next.Receipts("note").Namespace}, []any{c.Database, c.Slots, "one"})
}

func TestAnOutlineFollowsControlsAndNoSecret(t *testing.T) {
	t.Parallel()
	const text = `{operators: {ann: {token: TOKEN, roles: ["${file:role}"]}},
		tools: {pay: {preset: stripe.refund, with: {key: TOKEN}}, mail: {http: {url: "https://u:TOKEN@a.example/${file:path}"}}}}`
	outline := func(token, role string) map[string]string {
		c, _ := inFolder(t, map[string]string{"semel.yaml": strings.ReplaceAll(text, "TOKEN", token), "role": role, "path": token})
		return c.Outline()
	}
	if a, b := outline("short", "lead"), outline("another-long-secret", "lead"); !maps.Equal(a, b) {
		t.Errorf("a secret changed the outline: %v", Changes(a, b))
	}
	must.DeepEqual(t, Changes(outline("short", "lead"), outline("short", "admin")), []Change{{"operators.ann", "changed"}})
}

func TestExpandIsTheSameEachTimeAndCannotBeServed(t *testing.T) {
	t.Parallel()
	c, save := inFolder(t, map[string]string{"semel.yaml": `{agents: {bot: {token: [first-token, second-token]}},
		tools: {pay: {preset: stripe.refund, with: {key: sk_test_0123, webhook_secret: s3cr3t}}}}`})
	first, _, err := Expand(c.source.name)
	must.NoError(t, err)
	again, _, err := Expand(c.source.name)
	must.NoError(t, err)
	must.Equal(t, "the second text", string(again), string(first))
	unfit := must.Get(Load(save("expanded.yaml", string(first))))(t).Unfit
	if c.Unfit != nil || unfit == nil {
		t.Fatalf("the file: %v; the expanded one: %v", c.Unfit, unfit)
	}
	must.Contain(t, unfit.Error(), "agents.bot.token[2]", "webhook.verify.stripe")
}
