package record

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

// packedWith is stored facts with no attempts and no marks, followed by this JSON.
func packedWith(t *testing.T, facts string) []byte {
	return append(must.Get(new(Facts).Pack())(t), facts...)
}

func TestAnIntentKeepsTheKeysThatALaterVersionWrote(t *testing.T) {
	t.Parallel()
	stored := packedWith(t, `{"budget":{"spent":12345678901234567890},"canceled":true,"asked":{"gap":1,"hook":"h"},`+
		`"gates":[{"for":"repeat","role":"a","why":"","people":2},{"for":"undo","role":"b","why":"","people":3}],`+
		`"cases":[{"id":"case-1","kind":"approval","votes":["ann"]}]}`)
	it := &Intent{}
	must.NoError(t, it.Unpack(stored))

	// Two versions are written without the record being read again, as in one batch.
	it = it.Clone()
	it.Canceled = false
	it.ApprovalNeeds = it.ApprovalNeeds[1:]
	it = it.Clone()
	it.Asked.Gap = 2
	it.Cases[0].Overdue = true
	packed := must.Get(it.Pack())(t)

	must.Contain(t, string(packed), `"budget":{"spent":12345678901234567890}`, `"asked":{"gap":2,"hook":"h"}`, `"people":3`, `"votes":["ann"]`, `"overdue":true`)
	if text := string(packed); strings.Contains(text, "canceled") || strings.Contains(text, `"people":2`) {
		t.Errorf("what this version took away came back: %s", text)
	}
	var again Facts
	must.NoError(t, again.Unpack(packed))
	must.Equal(t, "the facts after another round", string(must.Get(again.Pack())(t)), string(packed))
}

func TestAnUnknownKeyOutlastsEveryKnownOne(t *testing.T) {
	t.Parallel()
	var facts Facts
	must.NoError(t, facts.Unpack(packedWith(t, `{"unvetted":true,"later":1}`)))
	facts.Unvetted = false
	must.Equal(t, "the stored form", string(must.Get(facts.Pack())(t)), string(packedWith(t, `{"later":1}`)))
}

func TestPlansCasesAndFlowsKeepUnknownKeys(t *testing.T) {
	t.Parallel()
	stored := []byte(`{"later":[1]}`)
	var plan PlanFacts
	must.NoError(t, plan.Unpack(stored))
	plan.Resumes++
	must.Contain(t, string(must.Get(plan.Pack())(t)), `"later":[1]`, `"resumes":1`)

	var c Case
	must.NoError(t, json.Unmarshal(stored, &c))
	c.Overdue = true
	must.Contain(t, string(must.Get(json.Marshal(c))(t)), `"later":[1]`, `"overdue":true`)

	var flow Flow
	must.NoError(t, json.Unmarshal(stored, &flow))
	next := flow.Clone()
	next.Pause = &Pause{By: "ann"}
	must.Contain(t, string(must.Get(json.Marshal(next))(t)), `"later":[1]`, `"by":"ann"`)
}

func TestFactsOfTheWrongTypeAreStillRefused(t *testing.T) {
	t.Parallel()
	if new(Facts).Unpack(packedWith(t, `{"later":1,"canceled":"yes"}`)) == nil {
		t.Error("they were read")
	}
}
