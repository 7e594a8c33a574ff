package config

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/suggest"
)

// A Notify sends some events to one receiver: Slack or Webhook.
type Notify struct {
	// Events are event types. A final "*" stands for any ending.
	Events []string
	// Role and Agent, if set, confine it to the events that concern them.
	Role, Agent string
	// Slack is the URL of an incoming webhook.
	Slack   string
	Webhook *Webhook
}

// Takes reports whether Events has this type.
func (n Notify) Takes(eventType string) bool {
	return slices.ContainsFunc(n.Events, func(pattern string) bool {
		stem, open := strings.CutSuffix(pattern, "*")
		return eventType == pattern || open && strings.HasPrefix(eventType, stem)
	})
}

var eventTypes = []string{
	intent.Held.Event(), intent.Pending.Event(), intent.Unknown.Event(), intent.Dead.Event(),
	intent.Succeeded.Event(), intent.Failed.Event(), intent.Duplicate.Event(), intent.EventConflict,
	intent.PlanRunning.Event(), intent.PlanStalled.Event(), intent.PlanUndoing.Event(),
	intent.PlanSucceeded.Event(), intent.PlanUndone.Event(), intent.PlanFailed.Event(),
	intent.EventCaseOpened, intent.EventCaseOverdue, intent.EventCaseClosed, intent.EventToolPaused, intent.EventToolResumed,
	intent.EventCaseApproved, intent.EventAgentStopped, intent.EventAgentResumed, intent.EventLedgerRepaired,
}

// A Webhook receives each event, signed with Secret.
type Webhook struct{ URL, Secret string }

const secretPrefix = "whsec_"

// Key is what events are signed with: the secret decoded from base64, as
// Standard Webhooks has it, or its own bytes if it is not in that form.
func (w *Webhook) Key() []byte {
	if key, err := w.decodeSecret(); err == nil {
		return key
	}
	return []byte(w.Secret)
}

// decodeSecret needs no padding after the prefix. Without the prefix, almost any word would then pass for base64.
func (w *Webhook) decodeSecret() ([]byte, error) {
	if encoded, prefixed := strings.CutPrefix(w.Secret, secretPrefix); prefixed {
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	}
	return base64.StdEncoding.DecodeString(w.Secret)
}

func readNotify(v value) (all []Notify) {
	c := v.config
	for _, item := range v.items() {
		s := item.section()
		n := Notify{
			Events:  readEvents(s.get("events")),
			Role:    s.get("role").name(""),
			Agent:   s.get("agent").text(""),
			Slack:   s.get("slack").credential(),
			Webhook: readNotifyWebhook(s.get("webhook")),
		}
		if err := intent.CheckAgent(n.Agent); err != nil && s.get("agent").given() {
			s.get("agent").fail("%v", err)
		}
		if len(c.Operators) > 0 && n.Role != "" && !c.holds(n.Role) {
			s.get("role").warn("no operator holds the role %s; check its spelling, or add it to an operator's roles", n.Role)
		}
		if _, listed := c.Agents[n.Agent]; len(c.Agents) > 0 && n.Agent != "" && !listed {
			s.get("agent").warn("%s is not among the agents; check its spelling", s.get("agent").written())
		}
		if hook := s.get("slack").webURL(n.Slack); hook != nil {
			v.secrets.Add(hook.Path[strings.LastIndexByte(hook.Path, '/')+1:])
		}
		if s.get("slack").given() == s.get("webhook").given() {
			item.fail("needs exactly one of slack and webhook; make an item for each receiver")
		}
		s.done()
		all = append(all, n)
	}
	return all
}

func readEvents(v value) []string {
	events := v.names()
	if len(events) == 0 {
		v.fail("is missing; list event types, such as [semel.case.opened]")
	}
	for i, item := range v.items() {
		alone := Notify{Events: events[i : i+1]}
		if stem := strings.TrimSuffix(events[i], "*"); strings.Contains(stem, "*") || events[i] != "*" && !strings.HasPrefix(stem, "semel.") {
			item.fail(`%s is no event type; they begin with "semel.", and a "*" may stand only at the end`, item.written())
		} else if !slices.ContainsFunc(eventTypes, alone.Takes) {
			item.warn("%s matches no event, so it sends nothing; %s", item.written(), suggest.Hint(events[i], eventTypes))
		}
	}
	return events
}

func readNotifyWebhook(v value) *Webhook {
	if !v.given() {
		return nil
	}
	s := v.section()
	defer s.done()
	address := s.get("url").required("say where events go")
	hook := &Webhook{URL: address.text(""), Secret: s.get("secret").required("events are signed with it").credential()}
	v.secrets.Add(strings.TrimPrefix(hook.Secret, secretPrefix))
	if _, err := hook.decodeSecret(); err != nil && strings.HasPrefix(hook.Secret, secretPrefix) {
		s.get("secret").warn("is not base64 after whsec_, so its own bytes sign, and a receiver's library will disagree; check that it was copied whole")
	}
	if address.webURL(hook.URL) != nil {
		readURL(address, requestScope) // for its secrets
	}
	return hook
}
