package service

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/store/query"
)

// Audit lists what people have done, newest first. An operator who is limited to some tools reads only the entries of those.
func (s *Service) Audit(ctx context.Context, actor access.Actor, filter query.AuditFilter) (page intent.Page[intent.Act], err error) {
	if err := access.CheckOperator(actor); err != nil {
		return page, err
	}
	filter.Within = actor.Tools
	return s.read.Audit(ctx, filter)
}
