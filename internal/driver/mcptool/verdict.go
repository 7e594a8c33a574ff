package mcptool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/internal/driver/secret"
)

// notSent is returned only where it is certain that no byte of the call left this process.
type notSent struct {
	verdict    classifier.Verdict
	why        string
	retryAfter time.Duration
	// response, if set, is the server's answer to a request that came before the call.
	response *classifier.Response
}

func (e *notSent) Error() string { return "not sent: " + e.why }

// explain adds the server's words.
func (e *notSent) explain(secrets *secret.Set) string {
	if e.response == nil {
		return e.Error()
	}
	return e.Error() + ": " + quote(e.response, secrets)
}

// quote gives the words of a response that no rule is meant for, with no secret in them.
func quote(response *classifier.Response, secrets *secret.Set) string {
	plain := reply.Reader{Secrets: secrets}
	return plain.Reply(intent.Call{}, response, classifier.Unknown).Detail
}

func asksToWait(r *classifier.Response) bool { return r.RateLimited() || r.RetryAfter(time.Now()) > 0 }

func isUnauthorized(r *classifier.Response) bool {
	return !r.RateLimited() && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired}, r.Status)
}

// refusedBeforeCall judges an HTTP status that answers the handshake, a ping or a request for the tools.
func refusedBeforeCall(what string, r *classifier.Response, address string) *notSent {
	switch {
	case isUnauthorized(r):
		return &notSent{verdict: classifier.Fatal, why: fmt.Sprintf("the MCP server answered %s with status %d; check the tool's headers", what, r.Status)}
	case r.Status/100 == 3:
		return &notSent{verdict: classifier.Fatal, why: fmt.Sprintf("the MCP server redirects to %q (status %d), and no redirect is followed; if that is the server, give it as mcp.url",
			redirectTarget(r.Header["location"], address), r.Status)}
	case r.Status == http.StatusMethodNotAllowed:
		return &notSent{verdict: classifier.Fatal, why: "the URL takes no POST (status 405), so it is no endpoint of Streamable HTTP; correct mcp.url"}
	}
	// The body of a 404 often repeats the path, which may hold a secret.
	if r.Status == http.StatusNotFound && protocolError(r) == nil {
		return &notSent{verdict: classifier.Transient, why: fmt.Sprintf("the MCP server answered %s with status 404; check mcp.url", what), retryAfter: r.RetryAfter(time.Now())}
	}
	return &notSent{verdict: classifier.Transient, why: "the MCP server refused " + what, retryAfter: r.RetryAfter(time.Now()), response: r}
}

// redirectTarget is a Location as agents may see it. It has no query, and none of the long parts of the server's own path, which may be secrets.
func redirectTarget(location, address string) string {
	const shortestSecret = 12
	target, err := url.Parse(location)
	if err != nil {
		return ""
	}
	parts := strings.Split(target.EscapedPath(), "/")
	for i, part := range parts {
		if len(part) >= shortestSecret && strings.Contains(address, part) {
			parts[i] = "…"
		}
	}
	origin := url.URL{Scheme: target.Scheme, Host: target.Host}
	return origin.String() + strings.Join(parts, "/")
}

// protocolError is nil unless the body of a refusal is a message of the protocol.
func protocolError(r *classifier.Response) *jsonrpc.Error {
	var message struct {
		JSONRPC string
		Error   jsonrpc.Error
	}
	_ = json.Unmarshal(r.Body, &message)
	if message.JSONRPC == "" {
		return nil
	}
	return &message.Error
}

// mayHideError reports whether a refusal that has no readable error of the protocol may have
// been one all the same: it is too long, cut short or garbled, or has one in a stream or a list.
func mayHideError(r *classifier.Response) bool {
	if protocolError(r) != nil || strings.HasPrefix(r.Header["content-type"], "text/html") {
		return false
	}
	text, err := r.Text()
	return err != nil || bytes.Contains(text, []byte(`"jsonrpc"`))
}

// namesRequest reports whether a refusal has the request's id, as a tool's own error does. The transports of the official SDKs give it none.
func namesRequest(x *exchange) bool {
	message, _ := jsonrpc.DecodeMessage(x.refusal.Body)
	response, ok := message.(*jsonrpc.Response)
	return ok && response.ID == x.id
}

var (
	// sessionCodes are those that the transports of the official SDKs give to a session that they do not know.
	sessionCodes = []int64{-32000, -32001, jsonrpc.CodeInvalidRequest}
	sessionWords = regexp.MustCompile(`(?i)session|not initialized`)
)

// lostSession reports whether the server turned a request away because it does not know the session.
// The protocol asks for 404, and many servers give 400. Some also give a tool's own error such a
// status, so a message of the protocol counts only if it reads as a transport's.
func lostSession(x *exchange) bool {
	r := x.refusal
	if r == nil || !x.inSession || x.sessionMayLive || r.Status != http.StatusNotFound && r.Status != http.StatusBadRequest || mayHideError(r) {
		return false
	}
	failure := protocolError(r)
	return failure == nil || slices.Contains(sessionCodes, failure.Code) && sessionWords.MatchString(failure.Message)
}

// judge gives the response that rules read, and the verdict if none matches.
//
// Neither isError nor an error of the protocol says whether the effect happened:
// servers answer "invalid params" even when it is the result that broke its schema.
func judge(x *exchange) (*classifier.Response, classifier.Verdict) {
	if x.refusal != nil {
		return x.refusal, judgeRefusal(x)
	}
	if x.failure != nil {
		body, _ := json.Marshal(map[string]any{"error": x.failure}) // it was read from JSON
		response := &classifier.Response{Status: http.StatusOK, Body: body}
		if strings.ContainsRune(x.failure.Message, utf8.RuneError) { // the SDK puts that for each byte that is not UTF-8
			response.Undecodable = errors.New("the error's message is not in UTF-8")
		}
		return response, classifier.Unknown
	}
	response := &classifier.Response{Status: http.StatusOK, Body: x.result}
	var result *struct {
		IsError    bool   `json:"isError"`
		ResultType string `json:"resultType"`
		// A task with no content is work that the server has only begun.
		Task, Content json.RawMessage
	}
	if json.Unmarshal(x.result, &result) != nil || result == nil || result.IsError || result.ResultType != "" && result.ResultType != "complete" {
		return response, classifier.Unknown
	}
	if result.Task != nil && result.Content == nil {
		return response, classifier.Unknown
	}
	return response, classifier.Succeeded
}

func judgeRefusal(x *exchange) classifier.Verdict {
	r := x.refusal
	switch failure := protocolError(r); {
	case isUnauthorized(r):
		return classifier.Fatal
	case r.RateLimited(), lostSession(x):
		return classifier.Transient
	case failure != nil && failure.Code == mcp.CodeHeaderMismatch && r.Status == http.StatusBadRequest:
		return classifier.Transient // The transport checks the headers, which follow from a schema that may have changed.
	case failure != nil, mayHideError(r): // the newest revision gives the protocol's errors a status too
		return classifier.Unknown
	case r.Status == http.StatusNotFound:
		return classifier.Transient
	}
	return classifier.ByStatus(r.Status, true)
}

// toolError reports whether a server that works has found fault with this one call: by isError, or by "invalid params". Words are its text, if it has any.
func toolError(x *exchange) (words string, is bool) {
	failure := x.failure
	if x.refusal != nil && x.refusal.Status == http.StatusBadRequest {
		failure = protocolError(x.refusal)
	}
	if failure != nil {
		return "", failure.Code == jsonrpc.CodeInvalidParams
	}
	var result struct {
		IsError bool `json:"isError"`
		Content []struct{ Text string }
	}
	_ = json.Unmarshal(x.result, &result) // content of another shape has no words
	if !result.IsError {
		return "", false
	}
	var texts []string
	for _, block := range result.Content {
		texts = append(texts, block.Text)
	}
	return strings.TrimSpace(strings.Join(texts, " ")), true
}
