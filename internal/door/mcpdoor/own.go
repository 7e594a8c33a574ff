package mcpdoor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/store/query"
)

const (
	// A model reads the history, so a page is short.
	usualPage = 20
	maxPage   = 100
	// maxListedArgs is the largest arguments that the history shows.
	maxListedArgs = 4 << 10
)

var ownTools = []*mcp.Tool{{
	Name:        wire.StatusTool,
	Description: "Tells what has become of an earlier call, and what to do next. Use it instead of calling again when an answer said to wait.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string","description":"The id in the call's answer."}},"required":["id"],"additionalProperties":false}`),
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
}, {
	Name:        wire.HistoryTool,
	Description: "Lists your earlier calls and their outcomes, newest first. Use it when you are not sure whether something has been done.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{` +
		`"tool":{"type":"string","description":"Only calls of this tool."},` +
		`"run":{"type":"string","description":"Only calls of this run. The default is the present run, if there is one."},` +
		`"state":{"type":"string","enum":` + string(encode(intent.States())) + `},` +
		`"limit":{"type":"integer","minimum":1,"maximum":100},` +
		`"cursor":{"type":"string","description":"The \"next\" of the page before."}},"additionalProperties":false}`),
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
}}

func (d *Door) status(ctx context.Context, agent access.Actor, revision string, params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	var args struct {
		ID string `json:"id"`
	}
	if readOwn(params, &args) != nil || args.ID == "" {
		return refusal(`%s takes one argument, "id": the string in an earlier answer.`, wire.StatusTool)
	}
	view, err := d.config.Service.CallStatus(ctx, agent, args.ID, d.wait)
	if refused, ok := errors.AsType[*access.Refusal](err); ok {
		return refusal("You have no call on record under that id (%s). Check the id, or look for the call with %s.", refused.Message, wire.HistoryTool)
	} else if err != nil {
		return refusal("The status could not be read: %s. This says nothing of the call, so do not make it again; ask later.", d.cause(ctx, err))
	}
	return answer(view, revision)
}

func (d *Door) history(ctx context.Context, agent access.Actor, params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	var args struct {
		Tool, Run, Cursor string
		State             intent.State
		Limit             int
	}
	if readOwn(params, &args) != nil || args.Limit < 0 || args.Limit > maxPage {
		return refusal("%s takes the optional strings tool, run, state and cursor, and a limit from 1 to %d.", wire.HistoryTool, maxPage)
	}
	run, _ := params.Meta[metaRun].(string)
	filter := query.IntentFilter{Tool: args.Tool, Run: cmp.Or(args.Run, run), Paging: query.Paging{Limit: cmp.Or(args.Limit, usualPage), Cursor: args.Cursor}}
	if args.State != "" {
		filter.States = []intent.State{args.State}
	}
	page, err := d.config.Service.Intents(ctx, agent, filter)
	if err != nil {
		return refusal("The history could not be read: %s. This says nothing of earlier calls, so do not make them again.", d.cause(ctx, err))
	}
	for _, view := range page.Items {
		if len(view.Args) > maxListedArgs {
			view.Args = nil
		}
	}
	return structured("These are your calls, newest first. Large arguments and results are left out; "+wire.StatusTool+" has them.", page)
}

// readOwn takes the arguments in every form that a tool's may have.
func readOwn(params *mcp.CallToolParamsRaw, into any) error {
	submission, err := read(params.Name, params)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(submission.Intent.Args))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
