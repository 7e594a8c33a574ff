package config

import (
	"reflect"
	"regexp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/text/plainjson"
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
		copied := plainjson.WithoutNulls(call.Args.Value())
		if reflect.DeepEqual(copied, any(call.Args.Value())) {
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
