package config

import (
	"regexp"
	"time"

	"github.com/semelhq/semel/internal/core/wire"
)

// MCP sets up the MCP door.
type MCP struct {
	// Wait is how long a call waits for its outcome before the door answers "wait".
	Wait time.Duration
	// RepeatWithin is how long after a success an equal call with a minted id is a duplicate.
	RepeatWithin time.Duration
}

const maxMCPWait = 10 * time.Minute

func readMCP(v value) MCP {
	s := v.section()
	defer s.done()
	return MCP{
		Wait:         s.get("wait").duration(4*time.Second, maxMCPWait), // some clients give a call only 5 s
		RepeatWithin: s.get("repeat_within").duration(10*time.Minute, maxDuration),
	}
}

// checkDoorNames keeps a tool from being hidden by one of the door's own, and warns of a name that hosts refuse.
func checkDoorNames(tools value) {
	if !tools.is(mapKind) {
		return
	}
	for _, member := range tools.members() {
		if member.name == wire.StatusTool || member.name == wire.HistoryTool {
			member.fail("the MCP door has a tool of its own by this name; choose another")
		} else if !nameForHosts.MatchString(member.name) {
			member.warn("some MCP hosts and model APIs refuse every tool over a name like this; use at most 64 letters, digits, _ and -")
		}
	}
}

var nameForHosts = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
