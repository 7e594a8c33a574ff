package console

import (
	"fmt"

	"github.com/semelhq/semel/intent"
)

// A form may stay open while others change what it is about. A case is safe from that, since its id names one
// situation. Other forms carry a digest of what their page showed, and are refused if that has changed.

func digest(shown ...any) string { return fmt.Sprintf("%.8x", hash(fmt.Sprintf("%q", shown))) }

// saw reports whether the posted form came from a page that showed what has this digest.
func (v *visit) saw(digest string) bool { return v.field("seen") == digest }

func stopDigest(a *intent.AgentStatus) string { return digest(a.StoppedBy, a.Note, a.Since.UTC()) }

// pauseDigest is empty unless a person has paused the tool.
func pauseDigest(t *intent.ToolStatus) string {
	if t == nil || t.PausedBy == "" {
		return ""
	}
	return digest(t.PausedBy, t.Note, t.Since.UTC())
}

func argsDigest(v intent.View) string { return digest(compact(v.Args)) }
