package intent

import (
	"encoding/json"
	"time"
)

// An AgentStatus says whether an agent's attempts may start.
type AgentStatus struct {
	Agent   string `json:"agent"`
	Stopped bool   `json:"stopped"`
	// Since, StoppedBy and Note tell of the stop that stands.
	Since     time.Time `json:"since,omitzero"`
	StoppedBy string    `json:"stopped_by,omitempty"`
	Note      string    `json:"note,omitempty"`
}

// A BudgetView says what is left of a budget.
type BudgetView struct {
	Name  string      `json:"name"`
	Tools []string    `json:"tools"`
	Max   json.Number `json:"max"`
	// Window is written as in the configuration, and Over is "hold" or "refuse".
	Window string `json:"window"`
	Over   string `json:"over"`
	// Accounts are those that have spent anything in the window, the fullest first. More says that there are others.
	// A budget with no `per` always shows its one account.
	Accounts []Account `json:"accounts"`
	More     bool      `json:"more,omitempty"`
}

// An Account is the part of a budget that belongs to one value of its `per`.
type Account struct {
	Per   string      `json:"per,omitempty"`
	Spent json.Number `json:"spent"`
	// Unsettled is the part of Spent whose intents are under way or in doubt.
	Unsettled json.Number `json:"unsettled"`
	// Left is 0 if the owner has let Spent pass the maximum.
	Left json.Number `json:"left"`
}
