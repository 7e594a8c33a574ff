package reply

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/tool"
)

const hidden = "sk_live_0123456789"

var scope = expr.NewScope(expr.Key, expr.Response)

func compile(t *testing.T, source string) *expr.Expr {
	t.Helper()
	e, err := scope.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func newReader(t *testing.T) *Reader {
	r := &Reader{Secrets: &secret.Set{}, Reference: compile(t, "response.body.id")}
	r.Secrets.Add(hidden)
	return r
}

func judge(r *Reader, status int, body string) tool.Reply {
	response := &classifier.Response{Status: status, Body: []byte(body), Header: map[string]string{"retry-after": "2"}}
	return r.Reply(intent.Call{}, response, classifier.ByStatus(status, false))
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	long := `{"id":"` + strings.Repeat("x", 201) + `"}`
	deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	for _, c := range []struct{ body, result, reference string }{
		{"\ufeff" + `{"id": 12345678901234567890123}` + "\n", `{"id": 12345678901234567890123}`, "12345678901234567890123"},
		{"", "", ""},
		{"ok\x00", `"ok\u0000"`, ""},
		{"{\"id\":\"\xff\"}", "\"{\\\"id\\\":\\\"\ufffd\\\"}\"", ""},
		{`{"id":"a\u0000"}`, `{"id":"a\u0000"}`, ""},
		{`{"id":"` + hidden + `"}`, `{"id":"[redacted]"}`, ""},
		{long, long, ""},
		{deep, `"` + deep + `"`, ""},
	} {
		got := judge(r, 200, c.body)
		if got.Verdict != classifier.Succeeded || got.Detail != "" || string(got.Result) != c.result || got.Reference != c.reference ||
			got.Scrubbed != strings.Contains(c.body, hidden) {
			t.Errorf("%q gave %s, %+v", c.body, got.Result, got)
		}
	}
	r.Result = compile(t, "response.body.gone")
	if got := judge(r, 200, `{"id":"a"}`); got.Verdict != classifier.Succeeded || got.Result != nil || got.Reference != "a" {
		t.Errorf("a result that cannot be evaluated gave %+v", got)
	}
}

func TestCutsLeaveNoHalf(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	for _, body := range []string{
		strings.Repeat("x", tool.MaxResult-12) + hidden + "tail", strings.Repeat("\x01", tool.MaxResult/2),
		strings.Repeat("订", tool.MaxResult/3+9), `["` + strings.Repeat(`\"`, tool.MaxResult/2) + `"]`,
	} {
		got := judge(r, 200, body)
		var text string
		if err := json.Unmarshal(got.Result, &text); err != nil || !got.Truncated || len(got.Result) > tool.MaxResult ||
			len(got.Result) < tool.MaxResult-8 || strings.Contains(text, "sk_") || strings.Contains(text, "\ufffd") {
			t.Errorf("%.10q gave %d bytes, truncated %v, %v", body, len(got.Result), got.Truncated, err)
		}
	}
	detail := judge(r, 400, "\xff\x00"+strings.Repeat("é", 975)+hidden+"and more").Detail
	if utf8.RuneCountInString(detail) != maxDetail || !utf8.ValidString(detail) || strings.Contains(detail, "sk_") || strings.Contains(detail, "\x00") {
		t.Errorf("detail %q", detail)
	}
}

func TestProvidersWords(t *testing.T) {
	t.Parallel()
	for body, want := range map[string][2]string{
		`{"error":{"message":"d\u00e9j\u00e0 vu"}}`: {"", "status 400: déjà vu"},
		`{"error":{"type":"t","code":"c"}}`:         {"c", `status 400: {"error":{"code":"c","type":"t"}}`},
		`{"code":21211}`:                            {"21211", `status 400: {"code":21211}`},
		`{"error":"` + hidden + `"}`:                {"", "status 400: [redacted]"},
		"no\r\n\x1b[31mway":                         {"", "status 400: no [31mway"},
	} {
		if got := judge(newReader(t), 400, body); got.Code != want[0] || got.Detail != want[1] || got.RetryAfter != 2*time.Second || got.Result != nil {
			t.Errorf("%s gave %+v", body, got)
		}
	}
}

func TestAMismatchIsNoAbsence(t *testing.T) {
	t.Parallel()
	found, err := scope.Condition("response.body.exists(r, r.order == '1042')")
	if err != nil {
		t.Fatal(err)
	}
	r := &Reader{Lookup: &Lookup{Found: found, Absent: compile(t, "true")}}
	got := r.Answer(intent.Call{}, &classifier.Response{Status: 200, Body: []byte(`[{"order":1042}]`)})
	if got.Finding != classifier.Inconclusive || !strings.Contains(got.Detail, "compares a number with a text") {
		t.Errorf("%+v", got)
	}
}

func TestLookups(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Lookup = &Lookup{
		Failed: compile(t, `response.body.state == "failed"`), Pending: compile(t, `response.body.state == "pending"`),
		Found: compile(t, "size(response.body.data) > 0"), Absent: compile(t, "true"), Result: compile(t, "response.body.data[0]"),
	}
	ask := func(status int, body string) tool.Answer {
		return r.Answer(intent.Call{}, &classifier.Response{Status: status, Body: []byte(body)})
	}
	const empty = `{"state":"","data":[]}`
	for body, want := range map[string]classifier.Finding{
		`{"state":"failed","data":[1]}`: classifier.FailedForGood, `{"state":"pending","data":[1]}`: classifier.StillPending,
		`{"state":"","data":[1]}`: classifier.Found, empty: classifier.Absent,
		`{"state":"","items":[]}`: classifier.Inconclusive, `{"data":[]}`: classifier.Inconclusive, "<html>": classifier.Inconclusive, "": classifier.Inconclusive,
	} {
		if got := ask(200, body); got.Finding != want {
			t.Errorf("%s gave %+v, want %s", body, got, want)
		}
	}
	for _, status := range []int{101, 302, 304, 401, 403, 405, 406, 407, 408, 414, 429, 460, 499, 500, 503} {
		if got := ask(status, empty); got.Finding != classifier.Inconclusive {
			t.Errorf("%d gave %+v", status, got)
		}
	}
	if got := ask(200, `{"id":"list","state":"","data":[{"id":"re_1","n":1.10}]}`); got.Reference != "re_1" || string(got.Result) != `{"id":"re_1","n":1.10}` {
		t.Errorf("the record gave %s, %q", got.Result, got.Reference)
	}
	if got := ask(200, `{"id":"list","state":"failed","data":[{"id":"re_2"}]}`); got.Reference != "re_2" || got.Result != nil {
		t.Errorf("the failed record gave %s, %q", got.Result, got.Reference)
	}
}
