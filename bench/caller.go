package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A refund is a peer's job.
type refund struct {
	ID     string `json:"id"`
	Order  string `json:"order"`
	Amount int    `json:"amount"`
}

func refundOf(id string) refund { return refund{ID: id, Order: order(id, 0), Amount: amount} }

// A caller makes for the peers the request that Semel's tool makes.
type caller struct {
	url     string
	keyless bool
	http    *http.Client
}

func newCaller(s *stack) caller {
	transport := &http.Transport{MaxIdleConnsPerHost: slots, MaxConnsPerHost: slots}
	return caller{url: s.refundURL(), keyless: s.keyless, http: &http.Client{Timeout: 30 * time.Second, Transport: transport}}
}

func (c caller) call(ctx context.Context, r refund) error {
	body, err := json.Marshal(map[string]any{"order": r.Order, "amount": r.Amount})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if !c.keyless { // with a key, net/http itself repeats a request whose reply is lost
		request.Header.Set("Idempotency-Key", r.ID)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the provider answered %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body) // or the connection is not reused
	return err
}
