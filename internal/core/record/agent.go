package record

import (
	"slices"
	"time"
)

// MaxStoppedAgents bounds the list that every batch reads.
const MaxStoppedAgents = 1000

// An Agent is what the whole fleet shares about one agent. Only one that was ever stopped has this record.
type Agent struct {
	Name string `json:"name"`
	// Version tells which of two copies is the later.
	Version int `json:"version"`
	// Stop is set while the agent's intents wait, and Since is from when.
	Stop  *Pause    `json:"stop,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

func (s *Snapshot) applyStops(agents []*Agent) {
	for _, a := range agents {
		s.StoppedAgents = slices.DeleteFunc(s.StoppedAgents, func(name string) bool { return name == a.Name })
		if a.Stop != nil {
			s.StoppedAgents = append(s.StoppedAgents, a.Name)
		}
	}
}
