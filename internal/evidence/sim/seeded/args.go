package seeded

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

// encode writes arguments in their plain form.
func encode(args check.Args) json.RawMessage { return encodeAs(args, "", "") }

// written gives arguments as an intent's host writes them.
func written(it *check.Intent, args check.Args) json.RawMessage {
	return encodeAs(args, it.Spelling, it.HostCallID)
}

func encodeAs(args check.Args, spelling, hostCallID string) json.RawMessage {
	order := strconv.Itoa(args.Order)
	switch spelling {
	case check.AsDecimal:
		order += ".0"
	case check.AsText:
		order = strconv.Quote(order)
	}
	raw := fmt.Appendf(nil, `{"order":%s,"line":%d`, order, args.Line)
	if args.Amount != 0 {
		raw = fmt.Appendf(raw, `,"amount":%d`, args.Amount)
	}
	if args.Note != 0 {
		raw = fmt.Appendf(raw, `,"note":%d`, args.Note)
	}
	if args.Ref != "" {
		raw = fmt.Appendf(raw, `,"ref":%q`, args.Ref)
	}
	if hostCallID != "" {
		raw = fmt.Appendf(raw, `,"toolCallId":%q`, hostCallID)
	}
	return append(raw, '}')
}

// argsOf is what a call's request carries. What is missing reads as 0, which the checker knows was not asked for.
func argsOf(call intent.Call) check.Args {
	values := call.Args.Value()
	number := func(name string) int {
		var text string
		switch value := values[name].(type) {
		case json.Number:
			text = value.String()
		case string:
			text = value
		default:
			return 0
		}
		n, _ := strconv.Atoi(strings.TrimSuffix(text, ".0"))
		return n
	}
	ref, _ := values["ref"].(string)
	return check.Args{Order: number("order"), Line: number("line"), Amount: number("amount"), Note: number("note"), Ref: ref}
}
