package semel

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/service"
)

// Erase removes the arguments, results and notes of the finished intents about a value, from every table and
// stream. It needs the role admin, and returns once it has been through them all. See the answer's Left for what stays.
func (o *Operator) Erase(ctx context.Context, request intent.Erase) (intent.Erasure, error) {
	return request.Whole(func(request intent.Erase) (intent.Erasure, error) {
		return operate(ctx, o, func(s *service.Service) (intent.Erasure, error) { return s.Erase(ctx, o.actor, request) })
	})
}
