package expr

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
)

const mixedArgs = `{"yes":"true","n":"5","five":5.0,"none":null,"ids":["5",7],"o":{"force":"true"},"quoted":"{\"force\":true}","empty":[],"off":false}`

func checkAnswers(t *testing.T, compile func(string) (*Expr, error), sources map[string][]string) {
	t.Helper()
	for want, list := range sources {
		for _, source := range list {
			e, err := compile(source)
			if err != nil {
				t.Errorf("%s: %v", source, err)
				continue
			}
			holds, err := e.Bool(withArgs(mixedArgs))
			got := strconv.FormatBool(holds)
			if errors.Is(err, classifier.ErrCannotJudge) {
				got = "unjudged"
			} else if err != nil {
				got = err.Error()
			}
			if got != want {
				t.Errorf("%s: got %s, want %s", source, got, want)
			}
		}
	}
}

func TestAConditionCannotJudgeAMismatch(t *testing.T) {
	t.Parallel()
	checkAnswers(t, everything.Condition, map[string][]string{
		"unjudged": {
			"args.yes == true", "args.yes != true", "!(args.yes == false)", "args.n == 5", "args.five == '5'", "args.off == 0", "args.ids == 'a'",
			"args.n in [5, 6]", "args.n in [5, 'all']", "5 in args.ids", "args.five in {'5': 1}", "args.n in {5: 1}", "5 in args.o",
			"args.ids == [5, 7]", "args.o == {'force': true}", "[args.o] == [{'force': true}]", "args.?yes == optional.of(true)",
			"args.ids.exists(i, i == 5)", "args.ids.all(i, i != 5)", "size(args.ids.filter(i, i == 5)) > 0", "cel.bind(x, args.yes, x == true)",
			"(args.yes == true ? 1 : 0) > 0", "args.?yes.orValue(false) == true", "args.gone == 1 || args.yes == true",
			"sets.contains(args.ids, [5])", "sets.intersects([5], args.ids)", "sets.equivalent(args.ids, [5, 7])",
			"args.ids.hasAny([5])", "args.ids.hasAll([5])", "args.ids.hasOnly([5, 7])", "args.ids.hasExactly([5, 7])",
			"has(args.quoted.force)", "args.quoted.?force.orValue(false)", "args.?quoted.force.orValue(false)", "args.?quoted['force'].hasValue()",
			"has(args.ids.force)", "args.n[?0].hasValue()", "{'5': true}[?args.five].orValue(false)",
		},
		"true": {
			"args.five == 5 && args.five in [5] && args.five in {5: 1} && args.none == null && args.o != null && args.none != 'a'",
			"7 in args.ids", "args.yes in [true, 'true']", "args.yes == true || args.five > 1", "args.ids == ['5', 7.0]", "args.ids.hasAny([7])",
			"has(args.o.force) && has(args.?o.force) && args.?ids[1].value() == 7 && args.ids[?0].hasValue() && 'force' in args.o",
			"reference == '' && type(args.n) == string && string(args.yes) == 'true' && [1, 2].hasExactly([2, 1]) && [1].hasOnly([1, 2])",
		},
		"false": {
			"args.off in [true, 'true']", "args.five in [6, 'all']", "args.ids == [5, 8]", "args.ids == [5]", "args.o == {'other': true}",
			"type(args.yes) == bool && args.yes == true", "args.none in [1]", "5 in args.empty", "sets.contains([1], [1, 2])",
			"has(args.none.x) || has(args.empty.x) || has(args.gone) || args.?gone.x.hasValue() || args.ids[?2].hasValue()",
		},
	})
}

func TestARuleDoesNotMatchWhatIsPlainlyAnotherValue(t *testing.T) {
	t.Parallel()
	checkAnswers(t, everything.Rule, map[string][]string{
		"unjudged": {
			"args.yes == true", "args.n == 5", "args.off == 0", "args.n in [5]", "args.gone == 1 || args.yes == true",
			"args.o != ''", "!(args.off == 'busy')", "args.ids.exists(i, i == 5)",
		},
		"true":  {"args.n in ['5', 5]", "args.o == 'busy' || args.n == '5'"},
		"false": {"args.o == 'busy' || args.off == 'busy'", "args.five in ['busy']", "args.ids.exists(i, i == 'busy')", "has(args.n.code)"},
	})
}

func TestAValueKeepsItsAnswerOnAMismatch(t *testing.T) {
	t.Parallel()
	if got, err := evaluate(t, "[args.yes == true, args.n != 5, 5 in args.ids, has(args.quoted.force)]", withArgs(mixedArgs)); got != "[false,true,false,false]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAConditionsCostIsBounded(t *testing.T) {
	t.Parallel()
	e, err := everything.Condition("args.a.exists(x, 2 in args.a)")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := e.Bool(withArgs(`{"a":[0` + strings.Repeat(",1", 20_000) + `]}`)); err == nil || !strings.Contains(err.Error(), "cost") {
		t.Errorf("got %v", err)
	}
}
