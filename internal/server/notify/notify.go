// Package notify tells people and programs of events, through the outbox: as
// Standard Webhooks, or as Slack messages.
//
// Each receiver has its own rows and its own relay, so one that is down holds up nothing else.
package notify

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/outbox"
)

const (
	// maxTries is about three days, at pauses that grow to ten minutes.
	maxTries = 450
	lease    = 20 * time.Second
	// burst is how long Slack's first event waits for others to share its digest.
	burst = 2 * time.Second
)

// Receivers builds one receiver for each item under `notify`.
func Receivers(cfg *config.Config) ([]executor.Receiver, error) {
	var receivers []executor.Receiver
	seen := map[string]int{}
	for _, n := range cfg.Notify {
		name := destination(n)
		seen[name]++
		relay := outbox.RelayConfig{Destination: fmt.Sprintf("%s-%d", name, seen[name]), Subject: subject(n), Lease: lease, MaxTries: maxTries}
		if n.Webhook == nil {
			relay.Send, relay.Gather = slack{&endpoint{url: n.Slack}, cfg.PublicURL}.send, burst
		} else {
			hook, err := newWebhook(n.Webhook, cfg.PublicURL)
			if err != nil {
				return nil, err
			}
			relay.Send = hook.send
		}
		receivers = append(receivers, executor.Receiver{Relay: relay, Wants: func(e rules.Event, known *catalog.Catalog) bool { return wants(n, e, known) }})
	}
	return receivers, nil
}

// destination names a receiver's rows. It leaves the URL out, which may be a
// secret, and whose replacement should get what is still waiting.
func destination(n config.Notify) string {
	kind := "slack"
	if n.Webhook != nil {
		kind = "webhook"
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", n.Events, n.Role, n.Agent))
	return fmt.Sprintf("%s-%x", kind, sum[:6])
}

// subject marks a receiver's rows with a hash of its URL. A change of its filters
// changes its destination, and its relay then finds what was waiting by this mark.
func subject(n config.Notify) string {
	kind, address := "slack", n.Slack
	if n.Webhook != nil {
		kind, address = "webhook", n.Webhook.URL
	}
	sum := sha256.Sum256([]byte(address))
	return fmt.Sprintf("%s.%x", kind, sum[:8])
}

func wants(n config.Notify, e rules.Event, known *catalog.Catalog) bool {
	return n.Takes(e.Type) && (n.Agent == "" || n.Agent == e.Agent) && (n.Role == "" || concerns(e, n.Role, known))
}

// concerns reports whether the event is about a case that this role may decide, a tool that it may pause, or an agent that it may stop.
func concerns(e rules.Event, role string, known *catalog.Catalog) bool {
	switch data := e.Data.(type) {
	case *intent.Case:
		return data.Role == role || data.Overdue && data.EscalateTo == role
	case *intent.ToolStatus:
		// An executor that lacks the tool cannot tell whose it is, and silence would be worse.
		t := known.Tool(data.Tool)
		return t == nil || role == t.Policy.Owner.Role || role == t.Policy.Owner.Operate
	case *intent.AgentStatus:
		return role == access.AdminRole
	case *intent.View:
		return data.Case != nil && data.Case.Role == role
	case *intent.PlanView:
		return data.Case != nil && data.Case.Role == role
	}
	return false
}

// eventSummary is what a notification needs of any event.
type eventSummary struct {
	Type, Subject string
	Data          struct {
		intent.Case
		Open  *intent.CaseRef `json:"case"`
		Error *intent.Failure `json:"error"`

		PausedBy    string `json:"paused_by"`
		StoppedBy   string `json:"stopped_by"`
		Note        string `json:"note"`
		BreakerOpen bool   `json:"breaker_open"`
	}
}

func readEventSummary(body []byte) (n eventSummary) {
	_ = json.Unmarshal(body, &n) // the executor wrote it
	return n
}

func (n eventSummary) aboutCase() bool { return strings.HasPrefix(n.Type, "semel.case.") }

// link is the page of the event's case, or empty.
func (n eventSummary) link(publicURL string) string {
	id := n.Data.ID
	if n.Data.Open != nil {
		id = n.Data.Open.ID
	}
	if publicURL == "" || n.Data.Open == nil && !n.aboutCase() {
		return ""
	}
	return publicURL + "/console/cases/" + url.PathEscape(id)
}
