package config

import (
	"maps"
	"regexp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
)

// presenceTest is in an expression that asks whether a field is there.
var presenceTest = regexp.MustCompile(`[.\[]\s*\?|\bhas\s*\(`)

// approvalRule holds if its condition does for the arguments as they are, or without their nulls. A template can take a null
// for absent, and so send the very request that the condition is meant for, as {{ args.?env.orValue("prod") }} does.
func approvalRule(when *expr.Expr, source string) func(intent.Call) (bool, error) {
	testsPresence := presenceTest.MatchString(source)
	return func(call intent.Call) (bool, error) {
		needed, err := when.Bool(&expr.Vars{Call: call})
		if needed || err != nil || call.Args == nil {
			return needed, err
		}
		copied := intent.NewArgs(call.Args.Raw()).Value()
		if !removeNulls(copied) {
			return false, nil
		}
		call.Args = intent.NewArgs(expr.AppendJSON(nil, copied))
		needed, err = when.Bool(&expr.Vars{Call: call})
		if !testsPresence { // Its error is then that of a condition such as args.note != null, which has had its answer.
			return needed, nil
		}
		return needed, err
	}
}

// removeNulls deletes the members that are null from the objects of a JSON value, and reports whether there were any.
func removeNulls(value any) (removed bool) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			removed = removeNulls(item) || removed
		}
	case map[string]any:
		before := len(v)
		maps.DeleteFunc(v, func(_ string, member any) bool { return member == nil })
		removed = len(v) < before
		for _, member := range v {
			removed = removeNulls(member) || removed
		}
	}
	return removed
}
