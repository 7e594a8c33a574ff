package semel_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/semeltest"
)

func ExamplePublishTx() {
	shop, stop := startShop()
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	events, err := shop.Client.Watch(ctx)
	if err != nil {
		log.Fatal(err)
	}
	err = pgx.BeginFunc(ctx, shop.Pool, func(tx pgx.Tx) error {
		// The application's own writes go here, and commit with the intent or not at all.
		return semel.PublishTx(ctx, tx, semel.Sender{Agent: semeltest.Agent, Namespace: shop.Namespace},
			intent.Intent{ID: "refund-1042", Tool: "refund", Args: json.RawMessage(`{"order": "1042"}`)})
	})
	if err != nil {
		log.Fatal(err)
	}
	event := <-events
	fmt.Println(event.Type, event.Subject)
	// Output: semel.intent.succeeded refund-1042
}
