package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

type refundArgs struct {
	Order  string `json:"order" jsonschema:"the order's number"`
	Amount int64  `json:"amount" jsonschema:"in cents"`
}

// Validate keeps bad arguments from the provider.
func (a refundArgs) Validate() error {
	if !orderNumber.MatchString(a.Order) || a.Amount < 1 {
		return errors.New("give an order of 1 to 20 digits, and an amount of at least 1")
	}
	return nil
}

type refund struct {
	ID string `json:"id"`
}

func refundTool(payURL string) *tool.Tool {
	// An attempt must be one request, and an ordinary client can send a second by itself.
	client := semel.NewHTTPClient(nil)

	return semel.Func[refundArgs, refund]{
		Name:        "refund",
		Description: "Refund an order.",
		Retention:   24 * time.Hour, // how long the provider honors a key
		Call: func(ctx context.Context, call intent.Call, args refundArgs) (refund, error) {
			body, _ := json.Marshal(args) // a string and a number always encode
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, payURL+"/refunds", bytes.NewReader(body))
			if err != nil {
				return refund{}, semel.Fatal(err)
			}
			request.Header.Set("Content-Type", "application/json")
			request.Header.Set("Idempotency-Key", call.Key)
			response, err := client.Do(request)
			if err != nil {
				return refund{}, err // unmarked, since it may have happened
			}
			defer func() { _ = response.Body.Close() }()
			return readRefund(response)
		},
	}.Tool()
}

// readRefund marks only the replies which prove that there was no effect.
func readRefund(response *http.Response) (made refund, err error) {
	refused := fmt.Errorf("the provider answered %d", response.StatusCode)
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated:
		err = json.NewDecoder(io.LimitReader(response.Body, tool.MaxResult)).Decode(&made)
		return made, err
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusUnprocessableEntity:
		return made, semel.Semantic(refused)
	case http.StatusUnauthorized:
		return made, semel.Fatal(refused)
	case http.StatusTooManyRequests:
		return made, semel.Transient(refused)
	default:
		return made, refused
	}
}
