// Package reply owns the reading of a provider's response, whatever carried it:
// its verdict or finding, its result and reference, and its words with no secret in them.
package reply

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/tool"
)

// A Reader reads the responses of one tool. It is safe for concurrent use.
type Reader struct {
	Rules []classifier.Rule
	// Result is nil if the result is the body.
	Result *expr.Expr
	// Reference is nil if the tool names none.
	Reference *expr.Expr
	// Lookup is nil if the tool has none.
	Lookup  *Lookup
	Secrets *secret.Set
}

// A Lookup says what the response to a lookup means. Only Found is required.
type Lookup struct {
	Failed, Pending, Found, Absent *expr.Expr
	// Count gives how many effects the intent has.
	Count *expr.Expr
	// Result picks the record. It is nil if that is the body.
	Result *expr.Expr
	// Reference is nil if the tool's own is to be read from the record.
	Reference *expr.Expr
}

// When makes a rule's condition of an expression.
func When(condition *expr.Expr) classifier.Condition {
	return func(call intent.Call, response *classifier.Response) (bool, error) {
		return condition.Bool(&expr.Vars{Call: call, Response: response})
	}
}

// Reply judges the response to an attempt. ByDefault is the verdict if no rule matches.
func (r *Reader) Reply(call intent.Call, response *classifier.Response, byDefault classifier.Verdict) tool.Reply {
	judged := classifier.Classify(call, response, r.Rules, byDefault)
	reply := tool.Reply{Verdict: judged.Verdict, Conclusive: judged.Conclusive, Rule: judged.Rule, Status: response.Status}
	if judged.Verdict == classifier.Succeeded || judged.Verdict == classifier.Pending {
		vars := &expr.Vars{Call: call, Response: response}
		reference := r.reference(r.Reference, vars)
		vars.Call.Reference = reference
		reply.Outcome = r.outcome(r.Result, vars)
		reply.Reference = reference
	}
	if judged.Verdict == classifier.Succeeded {
		return reply
	}
	var note string
	if judged.Unreadable != nil {
		note = "could not evaluate " + judged.Unreadable.Error()
	}
	reply.Code = r.code(response)
	reply.Detail = r.detail(response, note)
	reply.RetryAfter = response.RetryAfter(time.Now())
	return reply
}

// Answer reads the response to a lookup.
func (r *Reader) Answer(call intent.Call, response *classifier.Response) tool.Answer {
	var answer tool.Answer
	if informative(response.Status) {
		answer, _ = r.readRecords("lookup", &expr.Vars{Call: call, Response: response}) // The detail tells of an error.
	} else {
		answer.Detail = r.detail(response, "")
	}
	answer.Status, answer.RetryAfter = response.Status, response.RetryAfter(time.Now())
	return answer
}

// readRecords gives the finding of a lookup or a webhook, as source says. With an error it is inconclusive.
func (r *Reader) readRecords(source string, vars *expr.Vars) (tool.Answer, error) {
	finding, err := r.Lookup.find(source, vars)
	if err != nil {
		return tool.Answer{Detail: r.detail(vars.Response, err.Error())}, err
	}
	answer := tool.Answer{Finding: finding}
	switch finding {
	case classifier.Inconclusive:
		answer.Detail = r.detail(vars.Response, "none of the "+source+"'s expressions holds")
	case classifier.FailedForGood:
		answer.Detail, answer.Reference = r.detail(vars.Response, ""), r.foundReference(vars)
	case classifier.Found, classifier.StillPending:
		answer.Outcome = r.outcome(r.Lookup.Result, vars)
		answer.Reference = r.foundReference(vars)
	default:
	}
	answer.Count, err = r.Lookup.count(vars)
	if err != nil && answer.Detail == "" { // The finding stands without a count.
		answer.Detail = r.Detail("could not evaluate lookup.count: " + err.Error())
	}
	return answer, nil
}

// count is 0 if the lookup has no such expression.
func (l *Lookup) count(vars *expr.Vars) (int, error) {
	if l.Count == nil {
		return 0, nil
	}
	value, _, err := l.Count.Eval(vars)
	if err != nil {
		return 0, err
	}
	count, err := strconv.ParseUint(string(expr.AppendJSON(nil, value)), 10, 31)
	if err != nil {
		return 0, errors.New("it must give a whole number, from 0 to about two billion")
	}
	return int(count), nil
}

// informative is false of a status that speaks of the question and not of the effect.
func informative(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusNotFound, http.StatusConflict, http.StatusGone, http.StatusUnprocessableEntity:
		return true
	}
	return status/100 == 2
}

// find stops at an expression that it cannot evaluate, since each later one means "and none of those before".
func (l *Lookup) find(source string, vars *expr.Vars) (classifier.Finding, error) {
	for _, question := range [...]struct {
		holds   *expr.Expr
		finding classifier.Finding
	}{
		{l.Failed, classifier.FailedForGood},
		{l.Pending, classifier.StillPending},
		{l.Found, classifier.Found},
		{l.Absent, classifier.Absent},
	} {
		if question.holds == nil {
			continue
		}
		switch holds, err := question.holds.Bool(vars); {
		case err != nil:
			return classifier.Inconclusive, fmt.Errorf("could not evaluate %s.%s: %w", source, question.finding, err)
		case holds:
			return question.finding, nil
		}
	}
	return classifier.Inconclusive, nil
}

// foundReference reads the record as if it had been the attempt's response. The
// lookup's headers are withheld: they name the lookup, not the effect.
func (r *Reader) foundReference(vars *expr.Vars) string {
	if r.Lookup.Reference != nil || r.Reference == nil {
		return r.reference(r.Lookup.Reference, vars)
	}
	record := &classifier.Response{Status: vars.Response.Status, Body: vars.Response.Body, Partial: vars.Response.Partial, Undecodable: vars.Response.Undecodable}
	if r.Lookup.Result != nil {
		value, present, err := r.Lookup.Result.Eval(vars)
		if err != nil || !present {
			return ""
		}
		record = &classifier.Response{Status: vars.Response.Status, Body: expr.AppendJSON(nil, value)}
	}
	return r.reference(r.Reference, &expr.Vars{Call: vars.Call, Response: record})
}
