package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/executor"
)

// Import records another consumer's dead letters. The answer has one item for
// each message, in order. A message that is refused holds up no other.
func (s *Service) Import(ctx context.Context, actor access.Actor, request wire.Import) (intent.BulkResult, error) {
	if err := checkImport(actor, request); err != nil {
		return intent.BulkResult{}, err
	}
	items := make([]intent.BulkItem, len(request.Messages))
	submissions := make([]intent.Submission, len(items))
	// Messages with one id go in turn, so that the first of them takes it.
	byID := map[string][]int{}
	for i, m := range request.Messages {
		var why string
		submissions[i], why = parseFor(m.Agent, []byte(m.Intent))
		switch {
		case submissions[i].Intent == nil && submissions[i].Plan == nil:
			items[i] = refusal("", why)
		case why != "":
			items[i] = refusal(submissions[i].ID(), why)
		case submissions[i].Plan != nil:
			items[i] = refusal(submissions[i].ID(), "it is a plan, and only intents are imported; map each of its steps to an intent")
		case !actor.SeesTool(submissions[i].Intent.Tool):
			items[i] = refusal(submissions[i].ID(), fmt.Sprintf("there is no tool %q; declare it, or map to another", submissions[i].Intent.Tool))
		default:
			byID[submissions[i].ID()] = append(byID[submissions[i].ID()], i)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, places := range byID {
		group.Go(func() (err error) {
			taker := -1
			for _, i := range places {
				agent := request.Messages[i].Agent
				if taker >= 0 {
					items[i] = copyOf(request.Messages[taker].Agent, submissions[taker], agent, submissions[i])
					continue
				}
				items[i], err = s.importOne(ctx, rules.Import{Agent: agent, Intent: submissions[i].Intent, Raw: submissions[i].Raw,
					Actor: actor, NotExecuted: request.NotExecuted, Note: request.Note, DryRun: request.DryRun})
				if err != nil {
					return err
				}
				if items[i].Action == intent.Import {
					taker = i
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return intent.BulkResult{}, err
	}
	for i := range items {
		if request.DryRun && items[i].Action == intent.Import {
			items[i].Warning = importWarning(s.Catalog(), request.Messages[i].Agent, submissions[i].Intent)
		}
	}
	result := intent.BulkResult{Items: items}
	if len(items) == 0 {
		result.Message = "there was no message to import"
	}
	return result, nil
}

// importWarning names what the gate would hold against an import's first call. A wrong map shows in these.
func importWarning(known *catalog.Catalog, agent string, in *intent.Intent) string {
	var faults []string
	if !known.KnowsAgent(agent) {
		faults = append(faults, fmt.Sprintf("the configuration has no agent %q, so it could not be replayed or retried", agent))
	} else if !known.Permits(agent, in.Tool) {
		faults = append(faults, fmt.Sprintf("the agent %q may not use %s, so it could not be replayed or retried", agent, in.Tool))
	}
	if t := cmp.Or(known.Tool(in.Tool), known.WorkerTool(in.Tool)); t != nil && t.Policy.Validate != nil {
		if err := t.Policy.Validate(intent.NewArgs(in.Args)); err != nil {
			faults = append(faults, fmt.Sprintf("its arguments break the schema of %s: %v", in.Tool, err))
		}
	}
	return strings.Join(faults, "; ")
}

func checkImport(actor access.Actor, request wire.Import) error {
	if err := access.CheckOperator(actor); err != nil {
		return err
	}
	if len(request.Messages) > wire.MaxImport {
		return access.Refuse(access.Invalid, `"messages" has more than %d; send them in parts`, wire.MaxImport)
	}
	if strings.TrimSpace(request.Note) == "" && (request.DryRun || !request.NotExecuted) {
		return nil
	}
	return access.CheckNote(request.Note)
}

func (s *Service) importOne(ctx context.Context, command rules.Import) (intent.BulkItem, error) {
	item, err := executor.Do(ctx, s.executor, command)
	if refused, ok := errors.AsType[*access.Refusal](err); ok {
		return refusal(command.Intent.ID, refused.Message), nil
	}
	return item, err
}

// copyOf judges a message whose id an earlier one of the same request takes. A dry run leaves no record to judge it by.
func copyOf(firstAgent string, first intent.Submission, agent string, later intent.Submission) intent.BulkItem {
	taken, _ := rules.NewAdmit(firstAgent, first).Claim()
	if conflict := taken.Conflict(rules.NewAdmit(agent, later).Claim()); conflict != nil {
		return refusal(taken.ID, conflict.Message)
	}
	return skip(taken.ID, "an earlier message is the same intent")
}

func refusal(id, why string) intent.BulkItem {
	return intent.BulkItem{ID: id, Action: intent.Refuse, Why: why}
}
