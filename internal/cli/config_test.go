package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/config/preset"
)

func TestInitWithPresets(t *testing.T) {
	path := filepath.Join(t.TempDir(), "semel.yaml")
	run(t, "", "init", "-c", path, "--preset", "stripe.refunds").is(2, `did you mean "stripe.refund"?`)
	run(t, "", "init", "-c", path, "--preset", "").is(2, "use one of")

	args := []string{"init", "-c", path, "--preset", "stripe.refund"}
	for _, name := range preset.Names() {
		args = append(args, "--preset", name)
	}
	run(t, "", args...).is(0, "Set STRIPE_KEY, GITHUB_KEY, GITHUB_REPO,")
	values := map[string]string{"key": "a-secret-key", "from": "a@example.com", "repo": "a/b", "account_sid": "AC1"}
	for _, name := range preset.Names() {
		for _, p := range preset.Find(name).Parameters {
			if p.IsRequired() {
				t.Setenv(p.Variable, values[p.Name])
			}
		}
	}
	run(t, "", "check", path).is(0, "stripe_refund", "twilio_sms", "7 tools")

	expanded := run(t, "", "check", "--expand", path).is(0, "Bearer ${STRIPE_KEY}").stdout
	if strings.Contains(expanded, values["key"]) {
		t.Error("a secret was printed")
	}
	run(t, "", "check", tempFile(t, expanded)).is(0, "7 tools")
	if got := decode[checkReport](run(t, "", "check", "--expand", "--json", path).is(0)).Expanded; got != expanded {
		t.Errorf("with --json it is\n%s", got)
	}
}

func TestTheFileOfInitHasNoWarningUntilItIsToBeServed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "semel.yaml")
	run(t, "", "init", "-c", path).is(0)
	run(t, "", "check", path).is(0, "2 tools, 0 warnings")
	run(t, "", "check", tempFile(t, sampleConfig+"database: postgres://db.example/semel\n")).is(0, "no operator holds the role finance", "1 warning")
}

func TestPlainInitNamesThePresets(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "semel.yaml")
	run(t, "", "init", "-c", path).is(0, preset.Names()...)
	text, err := os.ReadFile(path)
	for _, name := range preset.Names() {
		if !strings.Contains(string(text), name) {
			t.Errorf("the file does not name %s (%v)", name, err)
		}
	}
}

func TestExpandKeepsTextAndHidesSecrets(t *testing.T) {
	t.Parallel()
	const description = "a \u2764\ufe0f\u200d\U000e0100\U0001f600 \x1b[2J\nb"
	path := tempFile(t, `tools: {t: {preset: slack.message, with: {key: xoxb-1}, description: "a \u2764\ufe0f\u200d\U000e0100\U0001f600 \e[2J\nb"}}`)
	r := run(t, "", "check", "--expand", path).is(0, "are printed as redacted-")
	cfg, err := config.Parse("expanded.yaml", []byte(r.stdout))
	if err != nil {
		t.Fatal(err)
	}
	if got := cfg.Tools["t"].Description; got != description || strings.Contains(r.stdout, "xoxb") {
		t.Errorf("the description is %q in\n%s", got, r.stdout)
	}
	if r := run(t, "", "check", "--expand", tempFile(t, "tools: {t: {preset: nope}}")).is(1, "no preset"); r.stdout != "" {
		t.Errorf("a bad file printed %s", r.stdout)
	}
}
