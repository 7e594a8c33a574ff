package mcpdoor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxAnswer fits a view twice over, however it is escaped, and a long list of tools.
const maxAnswer = 32 << 20

// sendOnceClient never sends a request again: net/http does so on a reused connection, over HTTP/2, and after a redirect.
var sendOnceClient = &http.Client{
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: 10 * time.Second,
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, // a dialer of our own also turns HTTP/2 off
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// carry gives every request that is not canceled an answer.
func (b *Bridge) carry(ctx context.Context, line []byte, message object) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	refused, err := b.post(httptrace.WithClientTrace(ctx, trace), line, message)
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	b.mu.Lock()
	b.Report(err)
	b.mu.Unlock()
	switch id := message.get("id"); {
	case id == nil && message != nil: // a notification
	case refused || !connected.Load():
		b.refuse(id, jsonrpc.CodeInternalError, fmt.Sprintf("nothing was done: %v", err))
	case message.text("method") == "tools/call":
		result := structured(answerLost, map[string]any{"unconfirmed": true, "next": "wait", "advice": answerLost})
		complete := split(encode(result)).with("resultType", encode("complete"))
		b.write(encode(map[string]any{"jsonrpc": "2.0", "id": id, "result": complete.join()}))
	default:
		b.refuse(id, jsonrpc.CodeInternalError, fmt.Sprintf("no answer came from Semel: %v", err))
	}
}

// post writes out what the door answers. Refused says that the door turned the message away unread.
func (b *Bridge) post(ctx context.Context, line []byte, message object) (refused bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.URL, bytes.NewReader(line))
	if err != nil {
		return true, err
	}
	request.Header = b.headers(message)
	response, err := sendOnceClient.Do(request)
	if err != nil {
		return false, fmt.Errorf("%w; check that the executor is running", err)
	}
	defer func() { _ = response.Body.Close() }()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return false, b.passEvents(response.Body)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	answer := split(body)
	switch {
	case err != nil:
		return false, err
	case response.StatusCode == http.StatusAccepted && message.get("id") == nil:
		return false, nil
	case json.Valid(body) && (answer.get("jsonrpc") != nil || bytes.HasPrefix(body, []byte("["))):
		if agreed := split(answer.get("result")).text("protocolVersion"); message.text("method") == "initialize" {
			b.mu.Lock()
			b.version = agreed
			b.mu.Unlock()
		}
		b.write(body)
		return false, nil
	}
	// A gateway's 5xx can follow the call. Semel's own 503 comes before it.
	refused = response.StatusCode/100 == 4 || answer.text("code") == "unavailable"
	return refused, fmt.Errorf("status %d: %.300s", response.StatusCode, cmp.Or(answer.text("detail"), string(bytes.TrimSpace(body))))
}

// headers repeats what the protocol wants over HTTP, and a client on standard input has no place for.
func (b *Bridge) headers(message object) http.Header {
	params := split(message.get("params"))
	header := http.Header{
		"Authorization": {"Bearer " + b.Token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for name, value := range map[string]string{
		"Mcp-Protocol-Version": cmp.Or(split(params.get("_meta")).text(mcp.MetaKeyProtocolVersion), b.version),
		"Mcp-Method":           message.text("method"),
		"Mcp-Name":             cmp.Or(params.text("name"), params.text("uri")),
	} {
		if value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// passEvents reads the door's streams, which have each message on one line.
func (b *Bridge) passEvents(stream io.Reader) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxAnswer)
	for lines.Scan() {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok && json.Valid(data) {
			b.write(data)
			if split(data).get("method") == nil {
				return nil
			}
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}
