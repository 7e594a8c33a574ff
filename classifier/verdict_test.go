package classifier

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
)

func TestByStatus(t *testing.T) {
	t.Parallel()
	for want, statuses := range map[Verdict][]int{
		Succeeded: {200, 202, 299}, Transient: {429}, Fatal: {401, 407},
		Semantic: {400, 402, 403, 404, 405, 409, 410, 411, 412, 413, 414, 415, 417, 421, 422, 423, 425, 426, 428, 431, 451},
		Unknown:  {0, 100, 301, 307, 406, 408, 416, 418, 420, 424, 444, 460, 499, 500, 503},
	} {
		for _, status := range statuses {
			if got := ByStatus(status, false); got != want {
				t.Errorf("%d is %s, want %s", status, got, want)
			}
		}
	}
	if got := ByStatus(409, true); got != Unknown {
		t.Errorf("409 under a key is %s, want unknown", got)
	}
}

func TestOnlyAForbiddenThatSaysWhenIsARateLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		retryAfter string
		want       Verdict
	}{
		{403, "60", Transient}, {403, "0", Transient}, {403, "Wed, 21 Oct 2015 07:28:00 GMT", Transient},
		{403, "", Semantic}, {429, "", Transient}, {401, "60", Fatal}, {503, "60", Unknown}, {202, "60", Succeeded},
	} {
		if got := ByResponse(&Response{Status: c.status, Header: map[string]string{"retry-after": c.retryAfter}}, false); got != c.want {
			t.Errorf("%d with Retry-After %q is %s, want %s", c.status, c.retryAfter, got, c.want)
		}
	}
}

func TestClassify(t *testing.T) {
	t.Parallel()
	rule := func(verdict Verdict, matches bool, err error) Rule {
		return Rule{Verdict: verdict, Conclusive: true, When: func(intent.Call, *Response) (bool, error) { return matches, err }}
	}
	missing, broken := rule(Fatal, false, fmt.Errorf("id: %w", ErrMissingField)), rule(Fatal, false, errors.New("not JSON"))
	unjudged := rule(Succeeded, false, ErrCannotJudge)
	for _, c := range []struct {
		name       string
		rules      []Rule
		byDefault  Verdict
		want       Verdict
		conclusive bool
	}{
		{"the first match wins", []Rule{rule(Fatal, false, nil), rule(Semantic, true, nil), rule(Transient, true, nil)}, Succeeded, Semantic, true},
		{"only a refusal is conclusive", []Rule{rule(Pending, true, nil)}, Succeeded, Pending, false},
		{"a missing field does not match", []Rule{missing}, Succeeded, Succeeded, false},
		{"a broken rule voids a success", []Rule{broken}, Succeeded, Unknown, false},
		{"a broken rule voids pending work", []Rule{broken}, Pending, Unknown, false},
		{"no refusal follows pending work that could not be judged", []Rule{unjudged, rule(Semantic, true, nil)}, Pending, Unknown, false},
		{"a broken rule voids a semantic refusal", []Rule{broken}, Semantic, Unknown, false},
		{"a broken rule leaves a transient one", []Rule{broken}, Transient, Transient, false},
		{"no refusal follows a success that could not be judged", []Rule{unjudged, rule(Semantic, true, nil)}, Succeeded, Unknown, false},
		{"unless the status is no success", []Rule{unjudged, rule(Transient, true, nil)}, Unknown, Transient, true},
		{"a later rule may still match", []Rule{broken, rule(Transient, true, nil)}, Succeeded, Transient, true},
	} {
		if got := Classify(intent.Call{}, &Response{}, c.rules, c.byDefault); got.Verdict != c.want || got.Conclusive != c.conclusive {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestResponseJSON(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"": "map[]", "\ufeff{\"n\":9007199254740993}\r\n": "map[n:9007199254740993]", "<html>": "error", "{}{}": "error",
	} {
		value, err := (&Response{Body: []byte(body)}).JSON()
		if err != nil {
			value = "error"
		}
		if fmt.Sprint(value) != want {
			t.Errorf("%q is %v, want %s", body, value, want)
		}
	}
	if _, err := (&Response{Body: []byte("1"), Partial: true}).JSON(); err == nil {
		t.Error("the beginning of a body was read as the whole")
	}
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		header, date string
		want         time.Duration
	}{
		{"", "", 0}, {"soon", "", 0}, {"-5", "", 0}, {"NaN", "", 0}, {" 2 ", "", 2 * time.Second},
		{"1e999", "", MaxRetryAfter + time.Second},
		{"Tue, 01 Jan 2030 00:01:00 GMT", "", time.Minute},
		{"Tue, 01 Jan 2030 00:01:00 GMT", "Tue, 01 Jan 2030 00:00:50 GMT", 10 * time.Second},
		{"Mon, 01 Jan 2029 00:00:00 GMT", "", 0},
	} {
		r := Response{Header: map[string]string{"retry-after": c.header, "date": c.date}}
		if got := r.RetryAfter(at(0)); got != c.want {
			t.Errorf("%q at %q is %s, want %s", c.header, c.date, got, c.want)
		}
	}
}
