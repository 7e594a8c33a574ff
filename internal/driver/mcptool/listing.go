package mcptool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

const (
	maxPages = 100
	// maxDescription and maxSchema bound what a server can have stored, and shown to agents.
	maxDescription = 16 << 10
	maxSchema      = 256 << 10
	// A tool's listing is read every followEvery, and never twice within followGap.
	followEvery = time.Minute
	followGap   = time.Second
)

// A listing is what a server says of a tool. Its annotations are left unread: they are hints, and no contract.
type listing struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"inputSchema"`

	// check is nil if there is no schema that can be used. The server is then the only judge.
	check func(*intent.Args) error
}

// find asks the server for a tool's listing. Its error is a [*notSent].
func (e *driverVersion) find(ctx context.Context, s *session, name string) (*listing, error) {
	cursor := ""
	for range maxPages {
		x, err := s.ask(ctx, "tools/list", func(ctx context.Context) error {
			_, err := s.client.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
			return err
		})
		if err != nil {
			return nil, &notSent{classifier.Transient, "the MCP server did not list its tools: " + err.Error()}
		}
		var page struct {
			Tools      []*listing
			NextCursor string
		}
		if response, verdict := judge(x); verdict != classifier.Succeeded || json.Unmarshal(x.result, &page) != nil {
			if verdict != classifier.Fatal {
				verdict = classifier.Transient
			}
			return nil, &notSent{verdict, "the MCP server did not list its tools: " + e.responseDetail(response)}
		}
		for _, listed := range page.Tools {
			if listed != nil && listed.Name == name {
				return e.rememberListing(listed), nil
			}
		}
		cursor = page.NextCursor
		if cursor == "" {
			break
		}
	}
	return nil, &notSent{classifier.Fatal, fmt.Sprintf("the MCP server lists no tool %q; correct the name, or the server", name)}
}

func (e *driverVersion) rememberListing(listed *listing) *listing {
	if listed.Name != e.spec.Call.Tool {
		return listed
	}
	secrets := e.spec.Reader.Secrets
	description := strings.ReplaceAll(secrets.Scrub(listed.Description), "\x00", "")
	listed.Description = strings.ToValidUTF8(description[:min(len(description), maxDescription)], "")
	if _, err := intent.Decode(listed.Input); err != nil || len(listed.Input) > maxSchema || listed.Input[0] != '{' {
		listed.Input = nil
	} else if known := e.known.Load(); bytes.Equal(known.Input, listed.Input) {
		listed.check = known.check
	} else {
		listed.check, _ = e.spec.Compile(listed.Input)
		listed.Input, _ = secrets.ScrubJSON(listed.Input)
	}
	e.known.Store(listed)
	return listed
}

// Describe gives what was declared, or else what the server last said.
func (d *Driver) Describe() (description string, input json.RawMessage) {
	known, spec := d.known.Load(), &d.latest.Load().spec
	input = spec.Input
	if input == nil && spec.Call.Arguments == nil {
		input = known.Input
	}
	return cmp.Or(spec.Description, known.Description), input
}

// Validate checks arguments against the server's schema. Until that is known it
// accepts any, and the attempt checks them before it sends.
func (d *Driver) Validate(args *intent.Args) error {
	known := d.known.Load()
	if known.check == nil || d.latest.Load().spec.Call.Arguments != nil {
		return nil
	}
	err := known.check(args)
	if err != nil {
		select { // the schema may be the one at fault, and no attempt would find that out
		case d.refresh <- struct{}{}:
		default:
		}
	}
	return err
}

// Follow keeps the tool's description and schema fresh until ctx ends. It gives
// each look this much time, and reports what came of it.
func (d *Driver) Follow(ctx context.Context, within time.Duration, looked func(error)) {
	for backoff := followGap; ctx.Err() == nil; {
		err := d.latest.Load().refreshListing(ctx, within)
		looked(err)
		gap := backoff
		backoff = min(2*backoff, followEvery)
		if err == nil {
			gap, backoff = followEvery, followGap
		}
		pause(ctx, followGap, nil)
		pause(ctx, gap-followGap, d.refresh)
	}
}

func (e *driverVersion) refreshListing(ctx context.Context, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	s, err := e.spec.Server.open(ctx)
	if err != nil {
		return err
	}
	defer s.release()
	_, err = e.find(ctx, s, e.spec.Call.Tool)
	return err
}

func pause(ctx context.Context, length time.Duration, cut <-chan struct{}) {
	select {
	case <-time.After(length):
	case <-cut:
	case <-ctx.Done():
	}
}
