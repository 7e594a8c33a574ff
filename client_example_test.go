package semel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/semeltest"
	"github.com/semelhq/semel/tool"
)

func ExampleNewClient() {
	shop, stop := startShop()
	defer stop()

	conn, err := nats.Connect(shop.NATSURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	client, err := semel.NewClient(semel.ClientConfig{Conn: conn, Agent: "support-bot", Namespace: shop.Namespace})
	if err != nil {
		log.Fatal(err)
	}
	view, err := client.Do(context.Background(), intent.Intent{ID: "refund-1042", Tool: "refund", Args: json.RawMessage(`{"order": "1042"}`)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.Agent, view.State)
	// Output: support-bot succeeded
}

func ExampleClient_Do() {
	shop, stop := startShop()
	defer stop()

	refund := intent.Intent{ID: "refund-1042", Tool: "refund", Args: json.RawMessage(`{"order": "1042"}`)}
	for range 2 { // the second call gets the first one's answer
		view, err := shop.Client.Do(context.Background(), refund)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(view.Next, string(view.Result), "attempts:", view.Attempts)
	}
	// Output:
	// use_result {"done":"refund 1042"} attempts: 1
	// use_result {"done":"refund 1042"} attempts: 1
}

func ExampleClient_Publish() {
	shop, stop := startShop()
	defer stop()

	for _, args := range []string{`{"order": "1042"}`, `{"order": "7"}`} {
		view, err := shop.Client.Publish(context.Background(), intent.Intent{ID: "refund-1042", Tool: "refund", Args: json.RawMessage(args)})
		if conflict, ok := errors.AsType[*intent.Conflict](err); ok {
			fmt.Println("the id is taken, with other", conflict.Differs)
		} else if err != nil {
			log.Fatal(err)
		} else {
			fmt.Println(view.ID, "is recorded")
		}
	}
	// Output:
	// refund-1042 is recorded
	// the id is taken, with other [args]
}

func ExampleClient_DoPlan() {
	shop, stop := startShop()
	defer stop()

	view, err := shop.Client.DoPlan(context.Background(), intent.Plan{ID: "return-1042", Steps: []intent.Step{
		{Name: "money", Tool: "refund", Args: json.RawMessage(`{"order": "1042"}`)},
		{Name: "mail", Tool: "notify", From: map[string]string{"about": "money.done"}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.State, string(view.Steps[1].Intent.Result))
	// Output: succeeded {"done":"notify refund 1042"}
}

func ExampleClient_PublishPlan() {
	shop, stop := startShop()
	defer stop()

	view, err := shop.Client.PublishPlan(context.Background(), intent.Plan{ID: "return-1042", Steps: []intent.Step{
		{Name: "money", Tool: "refund", Args: json.RawMessage(`{"order": "1042"}`)},
		{Name: "mail", Tool: "notify", From: map[string]string{"about": "money.done"}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.ID, "is recorded, with", len(view.Steps), "steps")
	// Output: return-1042 is recorded, with 2 steps
}

func ExampleClient_Watch() {
	shop, stop := startShop()
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	events, err := shop.Client.Watch(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := shop.Client.Publish(ctx, intent.Intent{ID: "refund-1042", Tool: "refund", Args: json.RawMessage(`{"order": "1042"}`)}); err != nil {
		log.Fatal(err)
	}
	event := <-events
	fmt.Println(event.Type, event.Subject)
	// Output: semel.intent.succeeded refund-1042
}

// startShop runs an executor with the tools "refund" and "notify".
func startShop() (shop *semeltest.Stack, stop func()) {
	type text = map[string]string
	says := func(name, arg string) *tool.Tool {
		return semel.Func[text, text]{Name: name, Call: func(_ context.Context, _ intent.Call, args text) (text, error) {
			return text{"done": name + " " + args[arg]}, nil
		}}.Tool()
	}
	t := new(exampleT)
	shop = semeltest.Start(t, func(*semeltest.Stack) []*tool.Tool {
		return []*tool.Tool{says("refund", "order"), says("notify", "about")}
	})
	return shop, t.end
}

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
