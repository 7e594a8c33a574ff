package config

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/tool"
)

func readApproval(v value) *tool.Approval {
	if v.is(nullKind) {
		v.fail("has no value; write approval: {} to hold every intent, or remove it to hold none")
	}
	if !v.given() {
		return nil
	}
	s := v.section()
	defer s.done()
	approval := &tool.Approval{
		Role: s.get("role").name(""), ValidFor: s.get("valid_for").duration(24*time.Hour, maxDuration),
		Approvers: readApprovers(s.get("approvers")), Amend: s.get("amend").names(),
	}
	if when := s.get("when").condition(admissionScope); when != nil {
		approval.When = approvalRule(when, s.get("when").text(""))
	}
	return approval
}

// presenceTest is in an expression that asks whether a field is there.
var presenceTest = regexp.MustCompile(`[.\[]\s*\?|\bhas\s*\(`)

// withoutNulls gives a call without the arguments that are null, and reports whether it had any. A template can take a null
// for absent, and so send the very request that a rule is meant for, as {{ args.?env.orValue("prod") }} does.
func withoutNulls(call intent.Call) (_ intent.Call, hadNulls bool) {
	if call.Args == nil {
		return call, false
	}
	copied := plainjson.WithoutNulls(call.Args.Value())
	if reflect.DeepEqual(copied, any(call.Args.Value())) {
		return call, false
	}
	call.Args = intent.NewArgs(expr.AppendJSON(nil, copied))
	return call, true
}

// approvalRule holds if its condition does for the arguments as they are, or without their nulls.
func approvalRule(when *expr.Expr, source string) func(intent.Call) (bool, error) {
	testsPresence := presenceTest.MatchString(source)
	return func(call intent.Call) (bool, error) {
		needed, err := when.Bool(&expr.Vars{Call: call})
		if needed || err != nil {
			return needed, err
		}
		call, hadNulls := withoutNulls(call)
		if !hadNulls {
			return false, nil
		}
		needed, err = when.Bool(&expr.Vars{Call: call})
		if !testsPresence { // Its error is then that of a condition such as args.note != null, which has had its answer.
			return needed, nil
		}
		return needed, err
	}
}

// readApprovers reads a number, or an expression. That counts for the arguments as they are or without their nulls, whichever asks for more people.
func readApprovers(v value) func(intent.Call) (int, error) {
	if v.is(nullKind) {
		v.fail("has no value; give a number of people, or remove it for one")
	}
	if !v.given() {
		return nil
	}
	if _, err := strconv.ParseFloat(v.text(""), 64); err == nil || !v.is(stringKind) {
		people := v.integer(1, 1, tool.MaxApprovers)
		if people == 1 {
			return nil
		}
		return func(intent.Call) (int, error) { return people, nil }
	}
	tiers := v.compile(admissionScope.Control)
	return func(call intent.Call) (int, error) {
		people, err := countPeople(tiers, call)
		if bare, hadNulls := withoutNulls(call); hadNulls {
			more, _ := countPeople(tiers, bare) // With an error it is 0.
			people = max(people, more)
		}
		return people, err
	}
}

func countPeople(tiers *expr.Expr, call intent.Call) (int, error) {
	value, _, err := tiers.Eval(&expr.Vars{Call: call})
	if err != nil {
		return 0, err
	}
	people, err := strconv.Atoi(string(expr.AppendJSON(nil, value)))
	if err != nil {
		return 0, errors.New("its value is not a whole number")
	}
	return people, nil
}

// mostApprovers is the largest number that stands alone in `approvers`, or as a branch of a condition.
func mostApprovers(source string) (most int) {
	for branch := range strings.FieldsFuncSeq(source, func(r rune) bool { return r == '?' || r == ':' }) {
		people, _ := strconv.Atoi(strings.Trim(branch, " ()\n")) // It is 0 for anything else.
		most = max(most, people)
	}
	return most
}

// checkApprovers warns of a rule that asks for more people than could ever approve.
func (c *Config) checkApprovers() {
	for _, member := range c.toolsSection.members() {
		t := c.toolNamed(member.name)
		if t == nil || t.Policy.Approval == nil || t.Policy.Approval.Approvers == nil {
			continue
		}
		role, holders := cmp.Or(t.Policy.Approval.Role, t.Policy.Owner.Role), 0
		for _, operator := range c.Operators {
			if slices.Contains(operator.Roles, role) && (operator.Tools == nil || slices.Contains(operator.Tools, member.name)) {
				holders++
			}
		}
		approvers := member.section().get("approval").section().get("approvers")
		if people := mostApprovers(approvers.text("")); people > holders && !c.groupHolds(role) {
			approvers.warn("asks for %d different people, and %d under `operators` hold the role %q, so such intents would wait for good; give more people the role", people, holders, role)
		}
	}
}
