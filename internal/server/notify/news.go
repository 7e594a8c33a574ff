package notify

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/semelhq/semel/intent"
)

// news is what a notification needs of any event.
type news struct {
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

func readNews(body []byte) (n news) {
	_ = json.Unmarshal(body, &n) // the executor wrote it
	return n
}

func (n news) aboutCase() bool { return strings.HasPrefix(n.Type, "semel.case.") }

// link is the page of the event's case, or empty.
func (n news) link(publicURL string) string {
	id := n.Data.ID
	if n.Data.Open != nil {
		id = n.Data.Open.ID
	}
	if publicURL == "" || n.Data.Open == nil && !n.aboutCase() {
		return ""
	}
	return publicURL + "/console/cases/" + url.PathEscape(id)
}
