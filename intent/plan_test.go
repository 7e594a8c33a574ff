package intent_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

func planOf(steps ...string) string { return `{"id":"p","steps":[` + strings.Join(steps, ",") + `]}` }

func step(name string) string { return `{"name":"` + name + `","tool":"t"}` }

func stepFrom(name, from string) string {
	return `{"name":"` + name + `","tool":"t","from":` + from + `}`
}

func longPlan(n int) string {
	steps := make([]string, n)
	for i := range steps {
		steps[i] = step(fmt.Sprint("s", i))
	}
	return planOf(steps...)
}

const fullPlan = `{"id": "order-1042", "run": "r", "reason": "why", "on_failure": "undo", "steps": [
	{"name": "refund", "tool": "refund", "args": "{\"amount\": 1500}"},
	{"name": "notify", "tool": "email", "args": {"to": "{{ refund.id }}"}, "from": {"refund_id": "refund.id"}}]}`

func TestEveryFieldOfAPlanIsRead(t *testing.T) {
	t.Parallel()
	want := &intent.Plan{ID: "order-1042", Run: "r", Reason: "why", OnFailure: intent.Undo, Steps: []intent.Step{
		{Name: "refund", Tool: "refund", Args: []byte(`{"amount": 1500}`)},
		{Name: "notify", Tool: "email", Args: []byte(`{"to": "{{ refund.id }}"}`), From: map[string]string{"refund_id": "refund.id"}},
	}}
	if got := parse(t, fullPlan); !reflect.DeepEqual(got.Plan, want) || got.Intent != nil || got.ID() != "order-1042" {
		t.Errorf("got %+v, want %+v", got.Plan, want)
	}
}

func TestSpellingsOfTheLeastPlan(t *testing.T) {
	t.Parallel()
	want := &intent.Plan{ID: "p", OnFailure: intent.Complete, Steps: []intent.Step{{Name: "a", Tool: "t", Args: []byte("{}")}}}
	for _, message := range []string{
		planOf(step("a")),
		"\ufeff" + planOf("\r\n "+step("a")+"\r\n"),
		planOf(`{"name":"a","tool":"t","args":null,"from":null}`),
		planOf(`{"name":"a","tool":"t","args":"","from":{}}`),
		`{"steps":[` + step("a") + `],"id":"p","on_failure":"complete"}`,
		`{"steps":[` + step("a") + `],"id":"p","on_failure":null,"run":null}`,
	} {
		if got := parse(t, message).Plan; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v", message, got)
		}
	}
}

var badPlans = []refusal{
	{"no id", `{"steps":[` + step("a") + `]}`, `"id" is missing`},
	{"a tilde in the id", `{"id":"p~a","steps":[` + step("a") + `]}`, `"id" holds "~"`},
	{"an intent as well", with(`"steps":[` + step("a") + `]`), `unknown field "tool"; the fields of a plan`},
	{"another on_failure", `{"id":"p","on_failure":"retry","steps":[` + step("a") + `]}`, `"on_failure" is "retry"; use "complete" or "undo"`},
	{"no steps", planOf(), "at least one step"},
	{"null for steps", `{"id":"p","steps":null}`, `"steps" must be an array`},
	{"an object for steps", `{"id":"p","steps":{}}`, `"steps" must be an array`},
	{"a step that is no object", planOf(step("a"), `"b"`), "step 2: it must be an object"},
	{"no name", planOf(step("a"), `{"tool":"t"}`), `step 2: "name" is missing`},
	{"no tool", planOf(`{"name":"a"}`), `step 1: "tool" is missing`},
	{"a blank name", planOf(step(" ")), `step 1: "name" is blank`},
	{"a repeated name", planOf(step("a"), step("b"), step("a")), `step 3: the name "a" is repeated`},
	{"a tilde in a name", planOf(step("a~2")), `the name "a~2" is reserved`},
	{"a step named undo", planOf(step("undo")), `the name "undo" is reserved`},
	{"a step's unknown field", planOf(`{"name":"a","tool":"t","id":"x"}`), `step 1: unknown field "id"`},
	{"a step's bad args", planOf(`{"name":"a","tool":"t","args":[]}`), `step 1: "args" must be an object`},
	{"a step's repeated key", planOf(`{"name":"a","name":"b","tool":"t"}`), `the key "name" is repeated`},
	{"text for from", planOf(step("a"), stepFrom("b", `"a.id"`)), `step 2: "from" must be an object`},
	{"a number in from", planOf(step("a"), stepFrom("b", `{"x":1}`)), `"from" of "x" must be a string`},
	{"from no step", planOf(step("a"), stepFrom("b", `{"x":"ab.id"}`)), `step "b": "from" has "ab.id", which names no step`},
	{"from itself", planOf(stepFrom("a", `{"x":"a.id"}`)), `names the step "a", which has not run`},
	{"from a later step", planOf(stepFrom("a", `{"x":"b.id"}`), step("b")), `step "a": "from" names the step "b", which has not run`},
}

func TestRefusalsOfPlansNameTheirCause(t *testing.T) {
	t.Parallel()
	checkRefusals(t, badPlans)
}

func TestSourceTakesTheLongestName(t *testing.T) {
	t.Parallel()
	plan := parse(t, planOf(step("a"), step("a.b"))).Plan
	for _, c := range []struct {
		from string
		step int
		path []string
	}{
		{"a", 0, nil}, {"a.bc.0", 0, []string{"bc", "0"}}, {"a.b", 1, nil}, {"a.b.id", 1, []string{"id"}}, {"ab", -1, nil}, {"", -1, nil},
	} {
		if step, path := plan.Source(c.from); step != c.step || !slices.Equal(path, c.path) {
			t.Errorf("%q is step %d at %q, want %d at %q", c.from, step, path, c.step, c.path)
		}
	}
}

func TestResume(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]intent.Resume{
		`{"replaces":"p~a"}`:             {Replaces: "p~a"},
		`{"replaces":"p~a","args":null}`: {Replaces: "p~a"},
		`{"replaces":"p~a~2","args":"{\"n\":1}","tool":"t","note":"why"}`: {Replaces: "p~a~2", Args: []byte(`{"n":1}`), Tool: "t", Note: "why"},
	} {
		if got, err := intent.ParseResume([]byte(message)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v", message, got, err)
		}
	}
	for message, cause := range map[string]string{
		`{"args":{}}`:                     `"replaces" is blank`,
		`{"replaces":"p~a","step":"a"}`:   `unknown field "step"`,
		`{"replaces":"p~a","args":1}`:     `"args" must be an object`,
		`{"replaces":"a","replaces":"b"}`: "is repeated",
	} {
		if _, err := intent.ParseResume([]byte(message)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", message, err, cause)
		}
	}
}
