package seeded

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
	"github.com/semelhq/semel/tool"
)

// announce has the provider send an event about each record of an intent whose end is now settled.
func (w *world) announce(t *check.Tool, id string) {
	if t.Webhook == "" {
		return
	}
	for _, r := range w.provider.Books(id) {
		if r.Announced || !r.Fails && r.Whole == provider.Never {
			continue
		}
		r.Announced = true
		ended := r.Whole
		if r.Fails {
			ended = r.Done
		}
		for _, delay := range w.drawDeliveries(r) {
			w.After(ended-w.Elapsed()+delay, func() { w.sendEvent(t, r) })
		}
	}
}

// drawDeliveries says how long after a record's end each copy of its event arrives.
func (w *world) drawDeliveries(r *provider.Record) (delays []time.Duration) {
	if !w.stormy {
		return []time.Duration{latency + max(r.Shown-r.Done, 0)}
	}
	fate := pick(w.dice, "lost", "early", "early", "late", "late", "repeated")
	w.tally.add("webhooks", fate)
	switch fate {
	case "early": // It overtakes the reply.
		delays = append(delays, 0)
	case "repeated":
		delays = append(delays, w.between(0, time.Second), w.tail(time.Second, stormFor))
	case "late":
		delays = append(delays, w.tail(time.Second, stormFor))
	}
	return delays
}

func (w *world) sendEvent(t *check.Tool, r *provider.Record) {
	hook := rules.Hook{Tool: t.Name, Answer: tool.Answer{Finding: classifier.Found, Outcome: outcome(r.ID)}}
	if r.Fails {
		hook.Answer.Finding = classifier.FailedForGood
	}
	if t.Webhook == check.ByKey {
		hook.Answer.Reference = ""
	}
	if t.Webhook != check.ByReference {
		hook.Key = r.Key
	}
	e := plain(r.Intent, rules.Ask(hook))
	e.landed = func(*rules.Outcome) {
		w.say(r.Intent, "a webhook says %s of %s", hook.Answer.Finding, r.ID)
		r.Delivered = min(r.Delivered, w.Elapsed())
	}
	w.send(e)
}
