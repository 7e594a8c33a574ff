package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/executor"
)

// reconciledAtOnce bounds the intents that one export has in the ledger's queue, so that agents' calls get their turn.
const reconciledAtOnce = 128

// Reconcile compares a provider's export with a tool's intents. After an error
// some of them may have been changed, and sending it again does the rest.
func (s *Service) Reconcile(ctx context.Context, actor access.Actor, tool string, request wire.Reconcile) (wire.Reconciliation, error) {
	if err := s.checkReconcile(ctx, actor, tool, request); err != nil {
		return wire.Reconciliation{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.ReconcileWithin)
	defer cancel()
	items, err := s.reconcile(ctx, actor, tool, request)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = access.Refuse(access.Invalid, "the export was not reconciled within %s, though some of it may have been applied; send fewer rows, or match them by id alone, which needs no scan", wire.ReconcileWithin)
	}
	return wire.Reconciliation{Items: items}, err
}

func (s *Service) checkReconcile(ctx context.Context, actor access.Actor, tool string, request wire.Reconcile) error {
	if err := access.CheckOperator(actor); err != nil {
		return err
	}
	if len(request.Rows) > wire.MaxReconcileRows {
		return access.Refuse(access.Invalid, `"rows" has more than %d; export a shorter period`, wire.MaxReconcileRows)
	}
	for i, row := range request.Rows {
		if err := intent.CheckID(row.Reference); row.Reference != "" && err != nil {
			return access.Refuse(access.Invalid, "line %d: the reference %v; name the column that has the provider's own id", cmp.Or(row.Line, i+1), err)
		}
	}
	tools, err := s.toolsWithinLimit(ctx, actor)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(tools, func(t intent.ToolView) bool { return t.Name == tool })
	switch {
	case at < 0:
		return access.Refuse(access.NotFound, "there is no tool %.200q; `semel tool list` shows the tools", tool)
	case tools[at].Effect == string(classifier.Read):
		return access.Refuse(access.Invalid, "%s only reads, so it has no effects to reconcile", tool)
	}
	return rules.CheckReconciler(actor.On(tool), tools[at].Owner, request.Note, !request.Apply)
}

func (s *Service) reconcile(ctx context.Context, actor access.Actor, tool string, request wire.Reconcile) ([]wire.Reconciled, error) {
	index, err := s.indexRows(ctx, tool, request.Rows)
	if err != nil {
		return nil, err
	}
	items := []wire.Reconciled{}
	places, references := map[string]int{}, map[string][]string{}
	for i, row := range request.Rows {
		item, line := index.match(row), cmp.Or(row.Line, i+1)
		if item.ID == "" {
			items = append(items, wire.Reconciled{BulkItem: item, Lines: []int{line}})
			continue
		}
		if _, seen := places[item.ID]; !seen {
			places[item.ID] = len(items)
			items = append(items, wire.Reconciled{BulkItem: item})
		}
		at := places[item.ID]
		items[at].Lines = append(items[at].Lines, line)
		references[item.ID] = append(references[item.ID], row.Reference)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(reconciledAtOnce)
	for i, item := range items {
		if item.ID == "" {
			continue
		}
		command := rules.Reconcile{Tool: tool, ID: item.ID, References: references[item.ID], Actor: actor, Note: request.Note, DryRun: !request.Apply}
		group.Go(func() (err error) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			items[i].BulkItem, err = executor.Do(ctx, s.executor, command)
			return err
		})
	}
	return items, group.Wait()
}
