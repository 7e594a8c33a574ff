package toolimport

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/driver/mcptool"
)

// An MCPServer has a URL or a command.
type MCPServer struct {
	// URL may hold a ${…}.
	URL     string
	Command []string
	// Env names the variables that the command gets from this environment.
	Env []string
}

// FromMCP declares the tools that a server lists. It calls none. Their descriptions and
// schemas are not written, because an executor takes them from the server and keeps them fresh.
func FromMCP(ctx context.Context, server MCPServer, options Options) (*Result, error) {
	keys := server.keys(options.Headers)
	offers, err := listTools(ctx, keys)
	if err != nil {
		return nil, err
	}
	d := newDraft(options)
	shared := d.define("server", keys)
	for _, offer := range offers {
		if err := catalog.CheckName(offer.Name); err != nil {
			d.skip(offer.Name, err)
			continue
		}
		if offer.Unusable != nil {
			d.skip(offer.Name, offer.Unusable)
			continue
		}
		d.addTool(offer.Name, notesOn(offer), mapping{{key: "mcp", value: mapping{{key: mergeKey, value: shared}, {key: "tool", value: offer.Name}}}})
	}
	return d.finish([]string{"Imported from an MCP server, which gives each tool's description and schema when an executor starts."})
}

func notesOn(offer mcptool.Offer) (notes []string) {
	if description := oneLine(offer.Description); description != "" {
		// The quotes keep the server's words from passing for a hint.
		notes = append(notes, fmt.Sprintf("The server says: %q", description))
	}
	switch {
	case offer.ReadOnlyHint:
		notes = append(notes, hint("effect: read", "the server marks it readOnlyHint"))
	case offer.IdempotentHint:
		notes = append(notes, hint("effect: idempotent", "the server marks it idempotentHint"))
	}
	return notes
}

func (s MCPServer) keys(headers []Header) (keys mapping) {
	if s.URL != "" {
		keys = append(keys, entry{key: "url", value: expandable(s.URL)})
	}
	if len(headers) > 0 {
		keys = append(keys, entry{key: "headers", value: userHeaders(headers)})
	}
	var words []any
	for _, word := range s.Command {
		words = append(words, word)
	}
	if len(words) > 0 {
		keys = append(keys, entry{key: "command", value: words, comment: []string{"It runs in the folder of this file."}})
	}
	var env mapping
	for _, name := range s.Env {
		env = append(env, entry{key: name, value: expandable("${" + name + "}")})
	}
	if len(env) > 0 {
		keys = append(keys, entry{key: "env", value: env})
	}
	return keys
}

var probePlace = regexp.MustCompile(`(?m)^probe:\d+: (tools\.probe\.mcp\.?)?`)

// listTools loads a tool with the keys that will be printed, so that the server is reached just as an executor will reach it.
func listTools(ctx context.Context, server mapping) ([]mcptool.Offer, error) {
	probe := mapping{{key: "mcp", value: append(mapping{{key: "tool", value: "probe"}}, server...)}}
	text, err := yaml.Marshal(toNode(map[string]any{"tools": map[string]any{"probe": probe}}))
	if err != nil {
		return nil, err
	}
	cfg, err := config.Parse("probe", text)
	if err != nil {
		return nil, errors.New(probePlace.ReplaceAllString(err.Error(), ""))
	}
	defer cfg.Close()
	return cfg.Tools["probe"].Driver.(*mcptool.Driver).Offers(ctx)
}
