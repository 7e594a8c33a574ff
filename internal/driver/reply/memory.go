package reply

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/memory"
)

// scrubbingCopies is how often a body may be copied while its secrets are taken out and its result is cut.
const scrubbingCopies = 3

// ReadHTTP reads a response within the account's budget, and is otherwise [FromHTTP].
// Whole says that the body was read to its end, so that the connection is good for another request.
func ReadHTTP(account *memory.Account, raw *http.Response, limit int) (response *classifier.Response, whole bool) {
	if raw.StatusCode == http.StatusSwitchingProtocols { // What follows is not a body.
		return FromHTTP(raw, nil, true, limit), false
	}
	body := memory.Body{Reader: io.LimitReader(raw.Body, int64(limit)+1), Account: account, Use: memory.Replies, Most: limit + 1, Copies: 1}
	if raw.ContentLength >= 0 {
		body.Most = int(min(raw.ContentLength, int64(body.Most)))
	}
	if mayGrow(raw.Header) {
		body.Extra = 2 * limit
	}
	data, err := body.ReadAll()
	whole = err == nil && len(data) <= limit
	data = data[:min(len(data), limit)]
	if body.Extra == 0 {
		return FromHTTP(raw, data, !whole, limit), whole
	}
	// How far it grows is known only afterwards, so one that does not stay small gets room for the most.
	if len(data) < memory.Small {
		response = FromHTTP(raw, data, !whole, min(limit, memory.Small))
		if !response.Partial {
			return response, whole
		}
	}
	account.WaitOut(memory.Replies, len(data)+body.Extra)
	response = FromHTTP(raw, data, !whole, limit)
	account.Set(memory.Replies, cap(response.Body))
	return response, whole
}

// mayGrow reports whether a body is packed, or in another charset than UTF-8.
func mayGrow(header http.Header) bool {
	contentType := strings.ToLower(header.Get("Content-Type"))
	return header.Get("Content-Encoding") != "" || strings.Contains(contentType, "charset") && !strings.Contains(contentType, "utf-8")
}

// MakeRoom waits for the memory that judging a response takes. The room for its
// decoded body is waited for later, and only if something needs that.
func MakeRoom(account *memory.Account, call intent.Call, response *classifier.Response) {
	base := memory.Decoded(call.Args.Raw()) + scrubbingCopies*len(response.Body)
	account.WaitOut(memory.Decoding, base)
	if all := base + memory.Decoded(response.Body); all > memory.Small {
		response.BeforeDecode = func() { account.WaitOut(memory.Decoding, all) }
	}
}

// detach copies a result that is a small part of its body, which it would otherwise keep in memory.
func detach(result []byte) []byte {
	if cap(result) > 2*len(result)+memory.Small {
		return bytes.Clone(result)
	}
	return result
}
