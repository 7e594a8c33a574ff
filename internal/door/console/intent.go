package console

import (
	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
)

type intentPage struct {
	*story
	// Undo is this one's own undo, if it has one.
	Undo *intent.View
	// These choose the forms to show. The rules judge each request again.
	MayCancel, MayUndo, MayRevisit, MayDiscard bool
	// Amendable is the arguments that the visitor may correct in a replay.
	Amendable []amendable
	// AwaitsWorker says that it is ready, and that code outside Semel runs its tool.
	AwaitsWorker bool
	Ledger       wire.Restore
}

func (c *Console) showIntent(v *visit) error {
	s, err := c.storyOf(v, v.id())
	if err != nil {
		return err
	}
	view, page := s.Intent, intentPage{story: s}
	roles, err := c.rolesOf(v)
	if err != nil {
		return err
	}
	owns, operates := roles.owns(view.Tool), roles.operates(view.Tool)
	if view.State == intent.Succeeded && s.Original == nil {
		page.Undo, err = c.service.Intent(v.Context(), v.Actor, intent.UndoID(view.ID), service.Wait{})
		if err != nil && !missing(err) {
			return err
		}
		reads := s.Tool != nil && s.Tool.Contract.Effect == classifier.Read
		page.MayUndo = owns && !reads && !view.Pruned && !view.Erased && page.Undo == nil && undoRequest(s.Explanation) == nil && (s.Plan == nil || s.Plan.State.Final())
	}
	isDead := view.State == intent.Dead
	page.MayCancel = owns && !view.State.Final() && !view.Canceled && !isDead
	page.MayRevisit = operates && (isDead || view.State == intent.Unknown)
	page.MayDiscard = operates && isDead
	if owns && isDead && s.Original == nil && s.Tool != nil {
		page.Amendable = amendables(view.Args, s.Tool.Amend)
	}
	byWorker := c.service.Catalog().WorkerTool(view.Tool) != nil || s.Tool != nil && s.Tool.ByWorker
	page.AwaitsWorker = byWorker && view.State == intent.Ready
	page.Ledger, err = c.service.Standing(v.Context())
	if err != nil {
		return err
	}
	return c.pages.show(v, "intent", heading{view.ID, "/intents", true}, page)
}

func (c *Console) changeIntent(v *visit) error {
	return c.afterwards(v, c.actOnIntent(v), c.links.Of("intents", v.id()), c.showIntent)
}

func (c *Console) actOnIntent(v *visit) error {
	ctx, id, note := v.Context(), v.id(), v.field("note")
	if err := access.CheckNote(note); err != nil {
		return err
	}
	before, err := c.service.Explain(ctx, v.Actor, id)
	if err != nil {
		return err
	}
	action := v.field("action")
	if (action == "correct" || action == "discard") && len(before.Intent.Amended) > 0 && !v.saw(argsDigest(before.Intent)) {
		return tooLate("Its arguments have been changed since your form was shown. Look at them, and go on only if you still mean to.")
	}
	// The service answers a request that came too late as it does one that it took.
	switch action {
	case "cancel":
		view, err := c.service.Cancel(ctx, v.Actor, id, note, service.Wait{})
		if err == nil && (before.Intent.Canceled || !view.Canceled) {
			return tooLate("It had already ended, or been canceled.")
		}
		return err
	case "undo":
		_, err = c.service.UndoIntent(ctx, v.Actor, id, note, service.Wait{})
		if err == nil && undoRequest(before) != nil {
			return tooLate("Its undo had already been asked for, and that is done only once.")
		}
		return err
	case "discard":
		return c.revisitOne(v, intent.Discard, intent.Bulk{Note: note})
	case "correct":
		args, err := c.readAmendment(v, id)
		if err != nil {
			return err
		}
		return c.revisitOne(v, intent.Replay, intent.Bulk{Note: note, Args: args})
	}
	return errNoAction
}

// revisitOne discards or replays the page's own intent. The service answers with a skip where it will not.
func (c *Console) revisitOne(v *visit, action intent.Action, request intent.Bulk) error {
	request.IDs = []string{v.id()}
	result, err := c.service.Bulk(v.Context(), v.Actor, action, request)
	if err == nil && result.Items[0].Action == intent.Skip {
		return tooLate(sentence(result.Items[0].Why))
	}
	return err
}
