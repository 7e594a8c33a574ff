package servertest

import (
	"context"
	"io"
	"net/http"
	"strings"
)

// A Response is an answer that has been read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// NewRequest carries the token, unless that is empty. Headers are names and values.
func NewRequest(ctx context.Context, method, url, token, body string, headers ...string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request, nil
}

// Do sends a request through a client, and reads the whole answer.
func Do(client *http.Client, request *http.Request) (Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: body}, err
}

// oneUse never reuses a connection, on which net/http could send a request twice.
var oneUse = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Send sends what [NewRequest] makes, on a connection of its own.
func Send(ctx context.Context, method, url, token, body string, headers ...string) (Response, error) {
	request, err := NewRequest(ctx, method, url, token, body, headers...)
	if err != nil {
		return Response{}, err
	}
	return Do(oneUse, request)
}
