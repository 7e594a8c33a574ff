package notify

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/semelhq/semel/intent"
)

// eventSummary is what a notification needs of any event.
type eventSummary struct {
	Type, Subject string
	Data          struct {
		intent.Case
		Open  *intent.CaseRef `json:"case"`
		Error *intent.Failure `json:"error"`

		PausedBy    string `json:"paused_by"`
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
