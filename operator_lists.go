package semel

import (
	"context"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

// An IntentFilter selects intents. All that is set must hold.
type IntentFilter struct {
	// States are alternatives.
	States                      []intent.State
	Tool, Agent, Run, Reference string
	// About is a value that a tool's Policy.About has given.
	About string
	// Since is the earliest time of recording, and Until the first that is too late.
	Since, Until time.Time
	// Limit is the most in one page, up to 1,000. It is 100 if it is 0.
	Limit int
	// Cursor is the Next of the page before.
	Cursor string
}

// Intents lists a page of intents, newest first.
func (o *Operator) Intents(ctx context.Context, f IntentFilter) (intent.Page[*intent.View], error) {
	return operate(ctx, o, func(s *service.Service) (intent.Page[*intent.View], error) {
		return s.Intents(ctx, o.actor, query.IntentFilter{States: f.States, Tool: f.Tool, Agent: f.Agent, Run: f.Run, Reference: f.Reference,
			About: f.About, Since: f.Since, Until: f.Until, Paging: query.Paging{Limit: f.Limit, Cursor: f.Cursor}})
	})
}

// An AuditFilter selects entries of the audit trail. Its fields are as those of an [IntentFilter].
type AuditFilter struct {
	Operator, Agent, Tool, About string
	Since, Until                 time.Time
	Limit                        int
	Cursor                       string
}

// Audit lists a page of what people have done, newest first.
func (o *Operator) Audit(ctx context.Context, f AuditFilter) (intent.Page[intent.Act], error) {
	return operate(ctx, o, func(s *service.Service) (intent.Page[intent.Act], error) {
		return s.Audit(ctx, o.actor, query.AuditFilter{Operator: f.Operator, Agent: f.Agent, Tool: f.Tool,
			About: f.About, Since: f.Since, Until: f.Until, Paging: query.Paging{Limit: f.Limit, Cursor: f.Cursor}})
	})
}
