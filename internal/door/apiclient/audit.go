package apiclient

import (
	"context"

	"github.com/semelhq/semel/intent"
)

// Audit lists entries of the audit trail.
func (c *Client) Audit(ctx context.Context, f Filter) (*intent.Page[intent.Act], error) {
	return list[intent.Act](ctx, c, "/v1/audit", f)
}

// AuditPages is [Client.Audit] for a list that need not fit in memory.
func (c *Client) AuditPages(ctx context.Context, f Filter) Pages[intent.Act] {
	return pages[intent.Act](ctx, c, "/v1/audit", f)
}
