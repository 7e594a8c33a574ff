package notify

import (
	"strings"
	"testing"
)

func TestAClosedCaseSaysHowItClosed(t *testing.T) {
	for closed, want := range map[string]string{
		`{"by": "sam", "decision": "deny", "note": "too much"}`:                      "`sam deny: too much`",
		`{"by": "sam", "decision": "not_happened", "retry": true, "note": "absent"}`: "`sam not_happened with a retry: absent`",
		`{"note": "the intent has failed"}`:                                          "`the intent has failed`",
	} {
		line := slack{}.line(readEventSummary([]byte(`{"type": "semel.case.closed", "data": {"closed": ` + closed + `}}`)))
		if !strings.HasSuffix(line, want) {
			t.Errorf("%q does not end with %s", line, want)
		}
	}
}
