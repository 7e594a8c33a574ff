package rules_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/tool"
)

type fataler interface {
	Fatalf(format string, args ...any)
}

// words is a command: arguments, a JSON object, and options written as name=value or +flag.
type words struct {
	t       fataler
	args    []string
	json    json.RawMessage
	options map[string]string
	read    map[string]bool
}

func parseWords(t fataler, text string) *words {
	w := &words{t: t, options: map[string]string{}, read: map[string]bool{}}
	for _, word := range strings.Fields(text) {
		switch name, value, isOption := strings.Cut(word, "="); {
		case word[0] == '{':
			w.json = json.RawMessage(word)
		case word[0] == '+':
			w.options[word[1:]] = "true"
		case isOption && w.args[0] != "fate":
			w.options[name] = value
		default:
			w.args = append(w.args, word)
		}
	}
	return w
}

func (w *words) text(name string) string {
	w.read[name] = true
	return w.options[name]
}

func (w *words) flag(name string) bool { return w.text(name) != "" }

func (w *words) duration(name string) time.Duration {
	return parseDuration(w.t, cmp.Or(w.text(name), "0"))
}

func (w *words) number(name string, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(w.text(name), strconv.Itoa(otherwise)))
	if err != nil {
		w.t.Fatalf("%s: %v", name, err)
	}
	return n
}

// done refuses an option that nothing read, so that a slip cannot change a story unseen.
func (w *words) done() {
	for name := range w.options {
		if !w.read[name] {
			w.t.Fatalf("%v has no option %q", w.args, name)
		}
	}
}

func parseDuration(t fataler, text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return d
}

// parseFate reads parts joined by commas, such as "503,retry_after=4s,times=3".
func parseFate(t fataler, text string) []sim.Fate {
	var fate sim.Fate
	w := parseWords(t, "parts")
	for part := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(part, "=")
		if status, err := strconv.Atoi(part); err == nil {
			fate.Status = status
		} else if part != "ok" {
			w.options[name] = cmp.Or(value, "true")
		}
	}
	fate.OwnTrouble = w.flag("own_trouble")
	fate.Unsent, fate.Dropped, fate.Mute = w.flag("unsent"), w.flag("lose_request"), w.flag("lose_reply")
	fate.RetryAfter, fate.Late, fate.Works = w.duration("retry_after"), w.duration("late"), w.duration("works")
	fate.Fails, fate.Crash, fate.Freeze = w.flag("fails"), w.flag("crash"), w.duration("freeze")
	fate.Truncated, fate.ToolError = w.flag("truncated"), w.flag("tool_error")
	defer w.done()
	return slices.Repeat([]sim.Fate{fate}, w.number("times", 1))
}

func amountOver(call intent.Call, limit int) (bool, error) {
	amount, ok := call.Args.Value()["amount"].(json.Number)
	if !ok {
		return false, errors.New("no amount")
	}
	n, err := amount.Int64()
	return n > int64(limit), err
}

// argument reads the one with this name, or is nil if there is no name.
func argument(name string) func(intent.Call) (json.RawMessage, error) {
	if name == "" {
		return nil
	}
	return func(call intent.Call) (json.RawMessage, error) {
		if value, ok := call.Args.Value()[name]; ok {
			return json.Marshal(value)
		}
		return nil, errors.New("no " + name)
	}
}

// declare builds the tool that a `tool` command describes. Its provider keeps the contract.
func declare(provider *sim.Provider, w *words) *tool.Tool {
	t := tool.New(w.args[1], sim.Driver{Provider: provider, Account: w.text("account"), Retention: w.duration("key"),
		Templated: w.flag("templated"), Hinted: w.flag("overwrites"), Lag: w.duration("lag")})
	c, p := &t.Contract, &t.Policy
	c.Terms = classifier.Terms{Effect: classifier.Effect(cmp.Or(w.text("effect"), "write")), Retention: w.duration("key"), SettlesWithin: w.duration("settles")}
	c.Timeout, c.Retry.Attempts, c.Retry.AfterLookup = 5*time.Second, w.number("attempts", 4), w.number("after_lookup", 1)
	if w.flag("lookup") {
		c.Lookup = &classifier.Lookup{Every: 2 * time.Second, EscalateAfter: time.Minute, Watch: w.duration("watch")}
	}
	if w.flag("webhook") {
		c.Webhook = &classifier.Webhook{EscalateAfter: time.Minute}
	}
	c.Retry.Max = cmp.Or(w.duration("max"), c.Retry.Max)
	p.Owner = tool.Owner{Role: cmp.Or(w.text("owner"), "finance"), ReviewWithin: cmp.Or(w.duration("review"), 1000*time.Hour), EscalateTo: "admin", Operate: "oncall"}
	p.Validate = func(args *intent.Args) error {
		if args.Value()["bad"] != nil {
			return errors.New("bad is not allowed")
		}
		return nil
	}
	if limit := w.number("approve_over", -1); limit >= 0 {
		p.Approval = &tool.Approval{Role: "risk", ValidFor: w.duration("valid_for"), When: func(call intent.Call) (bool, error) { return amountOver(call, limit) }}
		p.Approval.Amend = strings.FieldsFunc(w.text("amend"), func(r rune) bool { return r == ',' })
		if tier := w.number("two_over", -1); tier >= 0 {
			p.Approval.Approvers = func(call intent.Call) (int, error) {
				if over, err := amountOver(call, tier); !over {
					return 1, err
				}
				return 2, nil
			}
		}
	}
	p.Twins = tool.Twins{Off: w.flag("no_twins"), Group: w.text("group"), PerRun: w.flag("per_run"),
		Within: cmp.Or(w.duration("within"), p.Twins.Within), RepeatNeedsApproval: w.flag("approve_repeats")}
	p.Twins.Key, p.OrderBy = argument(w.text("same_effect")), argument(w.text("order_by"))
	p.Twins.Ignore = strings.Fields(w.text("ignore"))
	if key := p.Twins.Key; w.flag("key_as_text") { // This writes a number as CEL's string() does, by its spelling.
		p.Twins.Key = func(call intent.Call) (json.RawMessage, error) {
			value, err := key(call)
			return []byte(strconv.Quote("order-" + strings.Trim(string(value), `"`))), err
		}
	}
	if key := p.Twins.Key; w.flag("key_has_default") {
		p.Twins.Key = func(call intent.Call) (json.RawMessage, error) {
			if value, err := key(call); err == nil {
				return json.RawMessage("[" + string(value) + "]"), nil
			}
			return json.RawMessage(`["prod"]`), nil
		}
	}
	p.Limits = tool.Limits{Concurrency: w.number("concurrency", 0), Rate: intent.Rate(w.number("rate", 0)), Group: w.text("limits_group")}
	p.Breaker.After = w.number("breaker", 0)
	if name := w.text("undo"); name != "" {
		byArgs := w.flag("undo_by_args")
		p.Undo = &tool.Undo{Tool: name, Role: "audit",
			Args: func(call intent.Call, result json.RawMessage) (json.RawMessage, error) {
				if byArgs {
					return call.Args.Raw(), nil
				}
				if len(result) == 0 {
					return nil, errors.New("no result")
				}
				return json.RawMessage(fmt.Sprintf(`{"of":%s}`, result)), nil
			},
			Automatic: func(call intent.Call, _ json.RawMessage) (bool, error) {
				over, err := amountOver(call, 500)
				return !over, err
			}}
	}
	return t
}
