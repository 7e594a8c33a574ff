package mcptool

import (
	"encoding/json"
	"net/http"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/reply"
)

// judge gives the response that rules read, and the verdict if none matches.
//
// Neither isError nor an error of the protocol says whether the effect happened:
// servers answer "invalid params" even when it is the result that broke its schema.
func judge(x *exchange) (*classifier.Response, classifier.Verdict) {
	if r := x.refusal; r != nil {
		var message struct{ JSONRPC string }
		_ = json.Unmarshal(r.Body, &message)
		switch {
		case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden, r.Status == http.StatusProxyAuthRequired:
			return r, classifier.Fatal
		case r.Status == http.StatusTooManyRequests:
			return r, classifier.Transient
		case message.JSONRPC != "": // the newest revision gives the protocol's errors a status too
			return r, classifier.Unknown
		case r.Status == http.StatusNotFound: // the session has ended, and the next attempt begins another
			return r, classifier.Transient
		}
		return r, classifier.ByStatus(r.Status, true)
	}
	if x.failure != nil {
		body, _ := json.Marshal(map[string]any{"error": x.failure}) // it was read from JSON
		return &classifier.Response{Status: http.StatusOK, Body: body}, classifier.Unknown
	}
	response := &classifier.Response{Status: http.StatusOK, Body: x.result}
	var result *struct {
		IsError    bool   `json:"isError"`
		ResultType string `json:"resultType"`
	}
	if json.Unmarshal(x.result, &result) != nil || result == nil || result.IsError || result.ResultType != "" && result.ResultType != "complete" {
		return response, classifier.Unknown
	}
	return response, classifier.Succeeded
}

// responseDetail quotes a response that no rule is meant for, with no secret in it.
func (e *driverVersion) responseDetail(response *classifier.Response) string {
	plain := reply.Reader{Secrets: e.spec.Reader.Secrets}
	return plain.Reply(intent.Call{}, response, classifier.Unknown).Detail
}
