package drill

import (
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/driver/secret"
)

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %v, want an error with %q", input, err, want)
	}
}

func TestArgs(t *testing.T) {
	args, err := ParseArgs("a.json", []byte("\n{\"a\": \"{{trial}}@x\", \"b\": [\"{{  trial }}\"], \"n\": 9007199254740993}\n"))
	if got := string(args.with("v")); err != nil || got != `{"a": "v@x", "b": ["v"], "n": 9007199254740993}` {
		t.Errorf("got %s, %v", got, err)
	}
	for text, want := range map[string]string{
		``:                             "not JSON",
		`{"a": {{ trial }}}`:           "inside a string",
		`{"a": "{{ trial }}", "a": 1}`: "not JSON",
		`["{{ trial }}"]`:              "not a JSON object",
		`{"a": "{{ Trial }}"}`:         "has no {{ trial }}",
		strings.Repeat(" x", maxArgs):  "larger than",
	} {
		_, err := ParseArgs("a.json", []byte(text))
		wantError(t, text, err, want)
	}
}

func TestCosts(t *testing.T) {
	happened := tally{calls: 1, lookups: 2, interventions: 3, duplicates: 4, missed: 5}
	for _, text := range []string{
		"{\n\t\"call\": 1, \"lookup\": 10, \"intervention\": 100,\n\t\"reversal\":1e3, \"remedy\": 2000, \"duplicate\": 0.5, \"miss\": 0.25}",
		"---\n# cents\ncall: 1\nlookup: 10\n\nintervention: 100\nreversal: 1000\nremedy: 2000\nduplicate: .5\nmiss: '0.25'\n---\n",
	} {
		costs, err := ParseCosts("c", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if with, without := costs.of(happened, true), costs.of(happened, false); with != 14324.25 || without != 18324.25 {
			t.Errorf("with an undo it cost %v, and without %v", with, without)
		}
	}
	for text, want := range map[string]string{
		"":                           "no prices",
		"[1]":                        "no prices",
		"{":                          "c:1: this is not YAML",
		"call: 1\ncalls: 2":          `c:2: unknown key "calls"; did you mean "call"`,
		"call: 1\ncall: 2":           "repeated",
		"call: 1\n---\nmiss: 2":      "a second YAML document",
		"call: 1\n---\n---\nmiss: 2": "a second YAML document",
		"miss: $5":                   "no currency sign",
		"miss: 1,5":                  "no currency sign or comma",
		"miss: -1":                   "from 0",
		"miss: NaN":                  "from 0",
		"miss: 1e300":                "from 0",
		"miss: {amount: 1}":          "give a number",
	} {
		_, err := ParseCosts("c", []byte(text))
		wantError(t, text, err, want)
	}
}

func TestCounter(t *testing.T) {
	secrets := &secret.Set{}
	secrets.Add("sk_test_hidden")
	count := func(command string, within time.Duration) (int, error) {
		return (&counter{command, within, secrets}).count(t.Context(), "12")
	}
	for command, want := range map[string]int{
		`echo $SEMEL_TRIAL`: 12, `printf '\357\273\277  2\r\n\n'`: 2, `echo 0; exit 1`: 0, `echo noise >&2; cat; echo 3`: 3,
	} {
		if n, err := count(command, time.Minute); n != want || err != nil {
			t.Errorf("%s: got %d, %v", command, n, err)
		}
	}
	for command, want := range map[string]string{
		`true`:                            `printed ""`,
		`echo -1`:                         "one whole number",
		`echo 1; echo 2`:                  `printed "1\n2"`,
		`printf '\033[2J'`:                `"\x1b[2J"`,
		`echo 1; exit 1`:                  "exit status 1",
		`echo sk_test_hidden >&2; exit 7`: `saying "[redacted]"`,
	} {
		_, err := count(command, time.Minute)
		wantError(t, command, err, want)
	}
	_, err := count("sleep 600 | cat", 50*time.Millisecond)
	wantError(t, "a hang", err, "did not end within 50ms")
}
