package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/tool"
)

// neutralKey stands for the idempotency key and for the id when a request is compared with others.
const neutralKey = "00000000-0000-0000-0000-000000000000"

// A vetting is what follows from an intent's call and its tool alone. It costs
// expressions and hashes, so it is worked out once, and mostly before any lock is taken.
type vetting struct {
	catalog *catalog.Catalog
	id      string

	// keys is what the gate will read when it first sees the intent. The list must not be changed.
	keys []record.Key
	// request and line are the intent's facts of those names.
	request, line dedupe.Mark
	// twinMarks are the marks that it shares with its twins. searchMarks adds those that only twins of the first release hold.
	twinMarks, searchMarks []dedupe.Mark
	// charges are what it would take from its tool's budgets.
	charges []charge
	// err says that the arguments give no same_effect key or no order_by value.
	err error
}

func (t *tx) vettingOf(it *record.Intent) *vetting {
	for _, v := range t.vettings {
		if v.id == it.ID {
			return v
		}
	}
	v := t.evaluateVetting(it)
	t.vettings = append(t.vettings, v)
	return v
}

func (t *tx) evaluateVetting(it *record.Intent) *vetting {
	q := question{function: "vetting", owner: t.catalog, call: callOf(t.catalog, it), version: it.Version}
	v, _ := evaluate(t, q, func() (*vetting, error) { return newVetting(t.catalog, it), nil })
	return v
}

func newVetting(cat *catalog.Catalog, draft *record.Intent) *vetting {
	v := &vetting{catalog: cat, id: draft.ID, keys: append(make([]record.Key, 0, 8), toolKeys(cat, draft.Tool)...)}
	it, local := *draft, cat.Tool(draft.Tool)
	v.line, v.err = lineOf(cat, &it, local)
	if v.line != (dedupe.Mark{}) {
		v.keys = append(v.keys, lineKey(v.line))
	}
	if local != nil && canHaveTwins(local) {
		v.request = requestHash(&it, local)
		it.Request = v.request
		v.findTwinMarks(&it, local)
	}
	if local != nil {
		v.charges = chargesOf(cat, &it)
		v.keys = append(v.keys, chargeKeys(v.charges)...)
	}
	if it.Run != "" && !it.IsUndo() {
		v.keys = append(v.keys, markKeys(it.RefusalMarks(), time.Time{})...)
	}
	if it.HasGeneratedID() {
		v.keys = append(v.keys, markKeys(it.MarksOfGeneratedID(), it.JudgedAsOf())...)
	}
	if it.RepeatOf != "" {
		// The mark is locked so that a replay of the repeated intent sees this one.
		v.keys = append(v.keys, markKey(record.RepeatMark(it.RepeatOf)), intentKey(it.RepeatOf))
	}
	return v
}

// requestHash is zero unless the tool's driver can tell that calls with different arguments make the same request.
func requestHash(it *record.Intent, local *tool.Tool) dedupe.Mark {
	driver, ok := local.Driver.(interface{ RequestIdentity(intent.Call) []byte })
	if !ok {
		return dedupe.Mark{}
	}
	identity := driver.RequestIdentity(intent.Call{ID: neutralKey, Agent: it.Agent, Run: it.Run, Args: it.Args, Key: neutralKey, Attempt: 1})
	if identity == nil {
		return dedupe.Mark{}
	}
	return record.RequestHash(local.Name, identity)
}

func (v *vetting) findTwinMarks(it *record.Intent, local *tool.Tool) {
	if it.Run != "" {
		v.twinMarks = it.RunMarks()
	}
	held, onlySought, err := effectMarks(v.catalog, it, local)
	v.err = cmp.Or(v.err, err)
	v.twinMarks = append(v.twinMarks, held...)
	v.searchMarks = append(slices.Clip(v.twinMarks), onlySought...)

	asOf := it.JudgedAsOf()
	v.keys = append(v.keys, record.FlowKey.Of(it.Tool))
	v.keys = append(v.keys, unmarkedImportKeys(v.catalog, it.Tool)...)
	v.keys = append(v.keys, callKeys(record.OverdueKey, it)...)
	v.keys = append(v.keys, markKeys(it.EqualInQuestionMarks(), asOf)...)
	v.keys = append(v.keys, markKeys(v.searchMarks, asOf)...)
	v.keys = append(v.keys, markKeys(deriveMarks(record.DeniedUnder, v.twinMarks), asOf)...)
	if it.RepeatOf != "" { // If it had to rejoin for these keys, a repeat of it could overtake it.
		v.keys = append(v.keys, markKeys(deriveMarks(record.InQuestionUnder, v.searchMarks), asOf)...)
	}
}

// effectMarks gives the marks of an intent's same_effect key, in which 1042, 1042.0 and "1042" are one.
//
// The intent holds the mark of the key as it is spelled, which is all that the first release
// held or looked for, and that of the key with its numbers as text. It also looks for the
// mark of the key with its texts as numbers, which an intent of the first release may hold.
func effectMarks(cat *catalog.Catalog, it *record.Intent, local *tool.Tool) (held, onlySought []dedupe.Mark, err error) {
	policy := local.Policy.Twins
	if policy.Key == nil || policy.PerRun && it.Run == "" {
		return nil, nil, nil
	}
	const what = "what tells one effect from another (same_effect.key)"
	call := callOf(cat, it)
	spelled, err := policyValue(call, policy.Key, what)
	if err != nil || spelled == nil {
		return nil, nil, err
	}
	// The key's expression may write a number as text, so it is also given the arguments with plain numbers.
	plain := spelled
	if args := record.PlainNumbers(it.Args.Value()); !reflect.DeepEqual(args, any(it.Args.Value())) {
		call.Args = encodeArgs(args)
		if key, err := policyValue(call, policy.Key, what); err == nil && key != nil {
			plain = key
		}
	}
	markOf := func(key any) dedupe.Mark { return it.EffectMark(cmp.Or(policy.Group, local.Name), key, policy.PerRun) }
	held = slices.Compact([]dedupe.Mark{markOf(spelled), markOf(record.NumbersAsText(plain))})
	if args, hadNulls := argsWithoutNulls(it); hadNulls {
		call.Args = encodeArgs(record.PlainNumbers(args))
		if key, err := policyValue(call, policy.Key, what); err == nil && key != nil {
			held = withMarks(held, []dedupe.Mark{markOf(record.NumbersAsText(key))})
		}
	}
	if asNumbers := markOf(record.TextAsNumbers(plain)); !slices.Contains(held, asNumbers) {
		onlySought = append(onlySought, asNumbers)
	}
	return held, onlySought, nil
}

// argsWithoutNulls gives an intent's arguments without the members that are null. A template may
// take a null for absent, and so make the same request as a call that left the argument out.
func argsWithoutNulls(it *record.Intent) (args any, hadNulls bool) {
	args = plainjson.WithoutNulls(it.Args.Value())
	return args, !reflect.DeepEqual(args, any(it.Args.Value()))
}

func encodeArgs(value any) *intent.Args {
	raw, _ := json.Marshal(value) // It was decoded from JSON.
	return intent.NewArgs(raw)
}

// policyValue decodes what a function of the policy gives for a call. It is nil for nothing, and for null.
func policyValue(call intent.Call, of func(intent.Call) (json.RawMessage, error), what string) (any, error) {
	raw, err := of(call)
	if err != nil {
		return nil, fmt.Errorf("they lack %s: %w", what, err)
	}
	if len(raw) == 0 {
		return nil, nil
	}
	return intent.Decode(raw)
}

// identify gives an intent the facts that only its tool can tell: its request, its line, and
// the marks by which others find it as their twin. It decides nothing, and may be repeated.
func (t *tx) identify(it *record.Intent, local *tool.Tool) {
	v := t.vettingOf(it)
	t.need(v.keys...)
	it.Unmarked = false
	if it.Version > 1 { // An executor that lacks the tool may have recorded it.
		t.setAbout(it)
	}
	it.Request, it.Line = v.request, v.line
	it.Marks = withMarks(v.twinMarks, it.Marks) // Its duplicates may have given it some.
	if !canHaveTwins(local) {
		return
	}
	if len(it.Marks) > 0 || it.HasGeneratedID() {
		it.TwinFor = local.Policy.Twins.Within
	}
	if it.HasGeneratedID() {
		it.GeneratedIDMarks = generatedIDMarksWith(it, it)
	}
}
