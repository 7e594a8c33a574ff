package mcpdoor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
)

const (
	metaID   = "semel/id"
	metaRun  = "semel/run"
	repeatOf = "repeat_of"

	answerLost = "Semel's answer was lost. The call may have been recorded, and may still take effect. " +
		"Do not call again or use another tool for it, and do not report it as done or failed; look for it with semel_history."
)

func (d *Door) call(ctx context.Context, agent access.Actor, revision string, params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	id, repeatWithin := params.Meta[metaID], time.Duration(0)
	if id == nil {
		id, repeatWithin = "mcp-"+uuid.Must(uuid.NewV7()).String(), d.config.RepeatWithin
	}
	submission, err := read(id, params)
	if err != nil {
		return refusal("This call cannot be read, so nothing was done: %v.", err)
	}
	parent, _ := params.Meta[tracing.Parent].(string)
	state, _ := params.Meta[tracing.State].(string)
	view, err := d.config.Service.Call(tracing.With(ctx, parent, state), agent, submission, repeatWithin, d.wait)
	if conflict, ok := errors.AsType[*intent.Conflict](err); ok {
		return refusal("This call was not run: %s.", conflict.Message)
	} else if err != nil {
		return unconfirmed(submission.ID(), d.cause(ctx, err))
	}
	return answer(view, revision)
}

// read writes the call out as an intent, for the parser of every door. The
// arguments are parsed as they came before repeat_of is taken out of them.
func read(id any, params *mcp.CallToolParamsRaw) (intent.Submission, error) {
	// The SDK has already repaired broken text in these, so that two names could have become one.
	for _, name := range []string{metaID, metaRun} {
		if text, _ := params.Meta[name].(string); strings.ContainsRune(text, utf8.RuneError) {
			return intent.Submission{}, fmt.Errorf("%q holds invalid UTF-8, a lone surrogate or U+FFFD; send whole characters", name)
		}
	}
	message := object{{"id", encode(id)}, {"tool", encode(params.Name)}}
	if run := params.Meta[metaRun]; run != nil {
		message = message.with("run", encode(run))
	}
	if len(params.Arguments) > 0 {
		message = message.with("args", params.Arguments)
	}
	submission, err := intent.Parse(message.join())
	if err != nil {
		return submission, err
	}
	args := split(submission.Intent.Args)
	repeated := args.get(repeatOf)
	if repeated == nil {
		return submission, nil
	}
	if string(repeated) != `""` { // models fill in what they are offered
		message = message.with(repeatOf, repeated)
	}
	return intent.Parse(message.with("args", args.without(repeatOf).join()).join())
}

// answer has the view, and after it any content that another MCP server gave.
func answer(view *intent.View, revision string) *mcp.CallToolResult {
	advice := view.Advice
	switch {
	case view.Next == intent.Wait:
		advice += fmt.Sprintf(" To ask, call %s with the id %q.", wire.StatusTool, view.ID)
	case view.SameAs != "" && strings.Contains(advice, repeatOf): // The advice speaks of ids, which a model here does not choose.
		advice += fmt.Sprintf(" For that, call the tool again with the argument %s set to %q.", repeatOf, view.SameAs)
	}
	blocks, rest := takeBlocks(view.Result, revision)
	inText, inStructure := *view, *view
	inText.Result = withoutBinaryData(rest, blocks)
	inStructure.Result = withoutBinaryData(view.Result, blocks)
	result := structured(advice, &inText)
	if blocks != nil {
		result.StructuredContent = encode(&inStructure)
	}
	if view.Next == intent.UseResult { // A twin's "done" must not follow the advice not to count on it.
		result.Content = append(result.Content, blocks...)
	}
	result.IsError = view.State == intent.Failed
	return result
}

// unconfirmed is no error, since a model answers an error by trying again or trying something else.
func unconfirmed(id, cause string) *mcp.CallToolResult {
	advice := fmt.Sprintf("It is not known whether this call was recorded: %s. It may still take effect. "+
		"Do not call again or use another tool for it, and do not report it as done or failed; call %s with the id %q later.", cause, wire.StatusTool, id)
	return structured(advice, map[string]any{"id": id, "unconfirmed": true, "next": intent.Wait, "advice": advice})
}

// structured repeats the value in the text, for clients that show a model nothing else.
func structured(advice string, value any) *mcp.CallToolResult {
	raw := encode(value)
	return &mcp.CallToolResult{StructuredContent: raw, Content: []mcp.Content{&mcp.TextContent{Text: advice + "\n\n" + string(raw)}}}
}

// refusal is for a request that certainly did nothing. It is a result, since clients keep the protocol's errors from the model.
func refusal(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

// cause says what a caller may know of an error, and logs a fault.
func (d *Door) cause(ctx context.Context, err error) string {
	if refused, ok := errors.AsType[*access.Refusal](err); ok {
		return refused.Message
	}
	if service.Unavailable(err) || ctx.Err() != nil {
		return "Semel's database did not answer in time, or its executor is stopping or overloaded"
	}
	d.config.Log.Error().Err(err).Msg("an MCP request failed")
	return "Semel met a fault, which its log names"
}
