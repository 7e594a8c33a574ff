package wire

// What became of an event that a provider sent to a tool's webhook.
const (
	// EventApplied is for a finding about a known intent, even one that was known before.
	EventApplied = "applied"
	// EventInconclusive is for an event about a known intent that is no finding.
	EventInconclusive = "inconclusive"
	// EventUnmatched is for an event about no intent that is known yet.
	EventUnmatched = "unmatched"
	// EventRefused is for a bad signature or a bad body.
	EventRefused = "refused"
)
