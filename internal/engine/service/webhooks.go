package service

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/executor"
)

// Hook commits a provider's event, whose signature the caller has checked, and reports whether it is about a known intent.
func (s *Service) Hook(ctx context.Context, hook rules.Hook) (isKnown bool, err error) {
	// A ledger that is stopped may have forgotten the intent, and a provider does not send again what was acknowledged.
	status, err := s.Standing(ctx)
	if err != nil {
		return false, err
	}
	if status.State != wire.Running {
		return false, executor.ErrUnavailable
	}
	return executor.Do(ctx, s.executor, hook)
}

// FleetHasWebhook reports whether a tool is registered with a webhook, whatever this executor declares.
func (s *Service) FleetHasWebhook(ctx context.Context, name string) (bool, error) {
	if isName := intent.CheckID(name) == nil; !isName {
		return false, nil
	}
	return s.read.HasWebhook(ctx, name)
}
