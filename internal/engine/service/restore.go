package service

import (
	"cmp"
	"context"
	"time"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
)

const (
	// acceptWithin is how long an admin waits to see the ledger open. A large one may take longer.
	acceptWithin = 8 * time.Second
)

// Standing says whether the ledger takes commands. It needs no actor, since it tells nothing of any intent.
func (s *Service) Standing(ctx context.Context) (wire.Restore, error) {
	standing, err := s.executor.Ledger().Standing(ctx)
	status := wire.Restore{State: wire.Repairing, Why: standing.Stopped, Unwitnessed: standing.Unwitnessed}
	switch {
	case standing.Open:
		status.State = wire.Running
	case standing.Stopped != "":
		status.State = wire.Stopped
	}
	return status, err
}

// Restore is [Service.Standing] for an operator, with the last repair.
func (s *Service) Restore(ctx context.Context, actor access.Actor) (wire.Restore, error) {
	if err := access.CheckOperator(actor); err != nil {
		return wire.Restore{}, err
	}
	status, err := s.Standing(ctx)
	if err == nil && actor.SeesAllTools() {
		status.LastRepair, err = s.read.LastRepair(ctx)
	}
	return status, err
}

// CheckWritable says why the ledger cannot commit now. It returns nil if it can.
func (s *Service) CheckWritable(ctx context.Context) error {
	return s.executor.Ledger().CheckWritable(ctx)
}

// AcceptLoss lets a stopped ledger go on, with all that is unfinished put in doubt. On any other it changes nothing.
func (s *Service) AcceptLoss(ctx context.Context, actor access.Actor, note string) (wire.Restore, error) {
	if !actor.Holds(access.AdminRole) {
		return wire.Restore{}, access.Refuse(access.Forbidden, "accepting a loss of commits needs the role %q", access.AdminRole)
	}
	if err := cmp.Or(access.CheckUnlimited(actor), access.CheckNote(note)); err != nil {
		return wire.Restore{}, err
	}
	if err := s.executor.Ledger().Accept(ctx, actor.Name, note); err != nil {
		return wire.Restore{}, err
	}
	for deadline := time.Now().Add(acceptWithin); ; {
		status, err := s.Standing(ctx)
		if err != nil || status.State != wire.Repairing || time.Now().After(deadline) {
			return status, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}
