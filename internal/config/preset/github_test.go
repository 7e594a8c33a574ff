package preset_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

// github has one private repository, acme/shop. It closes each issue at once.
type github struct {
	journal
	// others is how many newer issues have the same title.
	others int
	// readOnly says that the token has no push access.
	readOnly bool
	issues   []object
}

func githubError(status int, message string) answer {
	return answer{status: status, body: object{"message": message, "status": strconv.Itoa(status)}}
}

func (g *github) serve(r *http.Request) answer {
	var issue struct {
		Title, Body       string
		Labels, Assignees []string
	}
	switch {
	case r.UserAgent() == "":
		return githubError(403, "A User-Agent is required")
	case !hasBearer(r) || r.URL.EscapedPath() != "/repos/acme/shop/issues":
		return githubError(404, "Not Found")
	case r.Method == http.MethodGet:
		return g.list(r)
	case !readJSON(r, &issue):
		return githubError(400, "Problems parsing JSON")
	case issue.Title == "" || slices.Contains(issue.Assignees, "nobody"):
		return githubError(422, "Validation Failed")
	}
	if g.readOnly {
		issue.Labels, issue.Assignees = nil, nil
	}
	var assignees []object // null if there are none
	for _, login := range issue.Assignees {
		assignees = append(assignees, object{"login": login})
	}
	labels := []object{}
	for _, name := range issue.Labels {
		labels = append(labels, object{"name": name})
	}
	shown, _, _ := strings.Cut(issue.Body, "<!--")
	g.record("%s|%s|%v", issue.Title, strings.TrimSpace(shown), issue.Labels)
	number := len(g.journal)
	g.issues = append(g.issues, object{"number": number, "title": issue.Title, "body": issue.Body, "labels": labels, "assignees": assignees,
		"html_url": fmt.Sprint("https://github.example/acme/shop/issues/", number)})
	return answer{status: 201, body: g.issues[number-1]}
}

func (g *github) list(r *http.Request) answer {
	query, issues := r.URL.Query(), []object{}
	for i := range g.others {
		issues = append(issues, object{"number": 500 - i, "title": "It broke", "body": nil, "html_url": "other"})
	}
	if query.Get("state") == "all" || query.Get("state") == "closed" {
		for _, issue := range slices.Backward(g.issues) {
			issues = append(issues, object{"number": 99, "title": "A copy", "body": issue["body"], "html_url": "copy"}, issue)
		}
	}
	if query.Get("direction") == "asc" {
		slices.Reverse(issues)
	}
	limit, _ := strconv.Atoi(cmp.Or(query.Get("per_page"), "30"))
	return answer{status: 200, body: issues[:min(limit, 100, len(issues))]}
}

func TestGitHubIssue(t *testing.T) {
	const ok, dead, unknown = intent.Succeeded, intent.Dead, intent.Unknown
	const result = `"html_url":"https://github.example/acme/shop/issues/1"`
	const assigned = `{"title": "T", "labels": ["bug"], "assignees": ["ann"]}`
	const kept, dropped = `{"assignees":["ann"],` + result + `,"labels":["bug"],"number":1}`, `{"assignees":[],` + result + `,"labels":[],"number":1}`
	const tooQuickly = `{"message": "Validation Failed", "errors": [{"resource": "Issue", "message": "was submitted too quickly"}]}`
	issue := one("It broke|Badly.|[bug]")
	says := func(status int, message string) fault { return fault{instead: githubError(status, message)} }
	spent := says(403, "Forbidden")
	spent.instead.header = map[string]string{"X-RateLimit-Remaining": "0"}
	tell(t, "github.issue", "repo: acme/shop", `{"title": "It broke", "body": "Badly.", "labels": ["bug"]}`, func() provider { return &github{} }, map[string]story{
		"an issue":                       {state: ok, posts: 1, effects: issue, reference: "1", result: result, again: `{"title": "it broke ", "body": "Again."}`},
		"only a title":                   {args: `{"title": "T"}`, faults: []fault{lostReply}, state: ok, posts: 1, effects: one("T||[]")},
		"a lost reply":                   {provider: &github{others: 98}, faults: []fault{lostReply}, state: ok, posts: 1, effects: issue, reference: "1", result: result},
		"a lost reply on page two":       {provider: &github{others: 100}, faults: []fault{lostReply}, state: unknown, posts: 1, effects: issue},
		"a lost request":                 {provider: &github{others: 1}, faults: []fault{lostRequest}, state: unknown, posts: 1},
		"a timeout afterwards":           {faults: []fault{{true, githubError(502, "Server Error")}}, state: ok, posts: 1, effects: issue},
		"rate limits":                    {faults: []fault{spent, says(403, "A secondary rate limit was passed"), says(429, "Slow down")}, state: ok, posts: 4, effects: issue},
		"labels and assignees":           {args: assigned, state: ok, posts: 1, effects: one("T||[bug]"), result: kept},
		"labels and assignees by lookup": {args: assigned, faults: []fault{lostReply}, state: ok, posts: 1, effects: one("T||[bug]"), result: kept},
		"no push access":                 {provider: &github{readOnly: true}, args: assigned, state: ok, posts: 1, effects: one("T||[]"), result: dropped},
		"no push access by lookup":       {provider: &github{readOnly: true}, args: assigned, faults: []fault{lostReply}, state: ok, posts: 1, effects: one("T||[]"), result: dropped},
		"labels as names":                {faults: []fault{refuse(201, `{"number": 1, "html_url": "u", "labels": ["bug"]}`)}, state: ok, posts: 1, result: `"labels":["bug"]`},
		"too quickly":                    {faults: []fault{refuse(422, tooQuickly)}, state: ok, posts: 2, effects: issue},
		"a renamed repository":           {faults: []fault{says(307, "Moved Permanently")}, state: dead, code: "fatal", posts: 1},
		"a bad key":                      {key: "a-wrong-key", state: dead, code: "fatal", posts: 1},
		"no permission":                  {faults: []fault{says(403, "Resource not accessible by integration")}, state: dead, code: "fatal", posts: 1},
		"issues turned off":              {faults: []fault{says(410, "Gone")}, state: dead, code: "fatal", posts: 1},
		"a bad assignee":                 {args: `{"title": "T", "assignees": ["nobody"]}`, state: intent.Failed, code: "semantic", posts: 1},
		"a list for an answer":           {faults: []fault{refuse(200, "[]")}, state: unknown, posts: 1},
		"a 201 with no issue":            {faults: []fault{refuse(201, "{}")}, state: unknown, posts: 1},
	})
}
