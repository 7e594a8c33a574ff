package api

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/store/query"
	"github.com/semelhq/semel/internal/text/suggest"
)

const aTime = "an RFC 3339 time with its zone, such as 2030-01-31T09:00:00Z"

// A call is one request, and what has been read of it.
type call struct {
	*http.Request
	w      http.ResponseWriter
	status int
	route  *route
	actor  access.Actor
	// account is open once the caller is known.
	account *memory.Account
	// id is the path's {segment}.
	id string

	wait   service.Wait
	paging query.Paging
	filter filter
}

// Context is the request's, and carries its account.
func (c *call) Context() context.Context {
	if c.account == nil {
		return c.Request.Context()
	}
	return c.account
}

// filter holds the parameters by which any list selects.
type filter struct {
	states                                                 []intent.State
	tool, agent, run, reference, kind, role, subject, code string
	about, operator, per                                   string
	since, until                                           time.Time
	overdue, closed                                        *bool
}

// A param is one parameter of the query.
type param struct {
	name, about string
	schema      jsonschema.Schema
	// read takes a value that is not empty, and returns what it must be if it is malformed.
	read func(c *call, value string) (mustBe string)
}

func (c *call) readParams() error {
	if c.URL.RawQuery == "" {
		return nil
	}
	values, err := url.ParseQuery(c.URL.RawQuery)
	if err != nil {
		return unreadable("the query is malformed (%.100v); percent-encode its values, and join them with &", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(c.route.params, func(p param) bool { return p.name == name })
		switch value := values[name][0]; {
		case i < 0:
			return unreadable("unknown parameter %.80q; %s", name, hint(name, c.route.params))
		case len(values[name]) > 1:
			return unreadable("the parameter %q is repeated; give it once", name)
		case value != "":
			mustBe := c.route.params[i].read(c, value)
			if mustBe != "" {
				return unreadable("the parameter %q is %.80q; here it must be %s", name, value, mustBe)
			}
		}
	}
	if c.wait.Until != "" && values.Get("wait") == "" {
		return unreadable("until=%s says what to wait for, but not how long; add wait, as in wait=30s", c.wait.Until)
	}
	return nil
}

func hint(name string, params []param) string {
	if len(params) == 0 {
		return "this route takes none"
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	return suggest.Hint(name, names)
}

var waitParams = []param{
	{"wait", "Holds the reply until it is at rest, for at most this long, such as 30s. The most is 5m.", jsonschema.Schema{Type: "string"},
		func(c *call, value string) string {
			var err error
			c.wait.For, err = time.ParseDuration(value)
			if err != nil || c.wait.For < 0 || c.wait.For > wire.MaxWait {
				return "a duration with its unit, of at most 5m, such as 30s; ask again to wait longer"
			}
			return ""
		}},
	{"until", "With wait, holds the reply until it is final; until it is settled, so that next is not wait; or until it is actionable, which is settled or in need of no person.",
		jsonschema.Schema{Type: "string", Enum: []any{"final", "settled", "actionable"}},
		func(c *call, value string) string {
			c.wait.Until = service.Until(value)
			if !slices.Contains([]service.Until{service.Final, service.Settled, service.Actionable}, c.wait.Until) {
				return `"final", "settled" or "actionable", or left out to wait until it is at rest`
			}
			return ""
		}},
}

var pageParams = []param{
	{"limit", "The most items in the page. The default is 100.", jsonschema.Schema{Type: "integer", Minimum: new(1.0), Maximum: new(float64(query.MaxLimit))},
		func(c *call, value string) string {
			var err error
			c.paging.Limit, err = strconv.Atoi(value)
			if err != nil || c.paging.Limit < 1 || c.paging.Limit > query.MaxLimit {
				return fmt.Sprintf("a number from 1 to %d; follow `next` for the rest", query.MaxLimit)
			}
			return ""
		}},
	text("cursor", "The `next` of the page before.", func(c *call) *string { return &c.paging.Cursor }),
}

var (
	toolParam  = text("tool", "The tool's name.", func(c *call) *string { return &c.filter.tool })
	agentParam = text("agent", "The agent's name.", func(c *call) *string { return &c.filter.agent })
	aboutParam = text("about", "Whom or what it concerns, by its tool's `about`.", func(c *call) *string { return &c.filter.about })
	sinceParam = moment("since", "Recorded at or after this time.", func(c *call) *time.Time { return &c.filter.since })
	untilParam = moment("until", "Recorded before this time.", func(c *call) *time.Time { return &c.filter.until })
	stateParam = param{"state", "A state, or several with commas between.", jsonschema.Schema{Type: "string"},
		func(c *call, value string) string {
			for state := range strings.SplitSeq(value, ",") {
				c.filter.states = append(c.filter.states, intent.State(strings.TrimSpace(state)))
			}
			return ""
		}}
)

func text(name, about string, place func(*call) *string) param {
	return param{name, about, jsonschema.Schema{Type: "string"}, func(c *call, value string) string {
		*place(c) = value
		return ""
	}}
}

func moment(name, about string, place func(*call) *time.Time) param {
	return param{name, about, jsonschema.Schema{Type: "string", Format: "date-time"}, func(c *call, value string) string {
		// The plus of a zone arrives as a space unless it was escaped.
		at, err := time.Parse(time.RFC3339Nano, strings.ToUpper(strings.ReplaceAll(value, " ", "+")))
		if err != nil {
			return aTime
		}
		*place(c) = at
		return ""
	}}
}

func flag(name, about string, place func(*call) **bool) param {
	return param{name, about, jsonschema.Schema{Type: "boolean"}, func(c *call, value string) string {
		set, err := strconv.ParseBool(value)
		if err != nil {
			return "true or false"
		}
		*place(c) = &set
		return ""
	}}
}
