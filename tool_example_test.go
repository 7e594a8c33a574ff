package semel_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/semeltest"
	"github.com/semelhq/semel/tool"
)

// exampleT stands in for the *testing.T that an example does not have.
type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                           {}
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append([]func(){f}, t.cleanups...) }

func (t *exampleT) end() {
	for _, cleanup := range t.cleanups {
		cleanup()
	}
}

func (t *exampleT) check(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

type refundArgs struct {
	Order  string `json:"order"`
	Amount int64  `json:"amount" jsonschema:"in cents"`
}

type refundRecord struct {
	ID string `json:"id"`
}

// oneRequest never sends a request twice, as an ordinary client can.
var oneRequest = semel.NewHTTPClient(nil)

func askProvider(ctx context.Context, method, url string, header http.Header, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return semel.Fatal(err)
	}
	request.Header = header
	response, err := oneRequest.Do(request)
	if err != nil {
		return err // unmarked, since the request may have arrived
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

func postRefund(ctx context.Context, provider string, header http.Header, args refundArgs) (record refundRecord, err error) {
	body, _ := json.Marshal(args)
	header.Set("Content-Type", "application/json")
	err = askProvider(ctx, http.MethodPost, provider+"/refunds", header, body, &record)
	return record, err
}

// The provider honors a key, so a lost reply is mended by sending the same request again.
func ExampleFunc() {
	t := new(exampleT)
	defer t.end()
	s := semeltest.Start(t, func(s *semeltest.Stack) []*tool.Tool {
		return []*tool.Tool{semel.Func[refundArgs, refundRecord]{
			Name:      "refund",
			Retention: 24 * time.Hour,
			Call: func(ctx context.Context, call intent.Call, args refundArgs) (refundRecord, error) {
				return postRefund(ctx, s.Provider.URL(), http.Header{"Idempotency-Key": {call.Key}}, args)
			},
		}.Tool()}
	})
	s.Provider.Script("1042", semeltest.LoseReply())

	view, err := s.Client.Do(context.Background(), intent.Intent{ID: "refund-1042", Tool: "refund", Args: []byte(`{"order": "1042", "amount": 1500}`)})
	t.check(err)
	fmt.Println(view.State, "attempts:", view.Attempts, "effects:", s.Provider.Effects("1042"))
	// Output: succeeded attempts: 2 effects: 1
}

func ExampleFunc_Tool() {
	refund := semel.Func[refundArgs, refundRecord]{Name: "refund"}.Tool()
	refund.Policy.Owner.Role = "finance"
	fmt.Println(string(refund.Input))
	// Output: {"type":"object","properties":{"order":{"type":"string"},"amount":{"type":"integer","description":"in cents"}},"required":["order","amount"],"additionalProperties":false}
}

func ExampleTxFunc() {
	t, ctx := new(exampleT), context.Background()
	defer t.end()
	s := semeltest.Start(t, func(s *semeltest.Stack) []*tool.Tool {
		return []*tool.Tool{semel.TxFunc[refundArgs, int64]{
			Name: "refund",
			Call: func(ctx context.Context, tx pgx.Tx, _ intent.Call, args refundArgs) (left int64, err error) {
				err = tx.QueryRow(ctx, "UPDATE "+s.Namespace+".orders SET paid = paid - $1 WHERE id = $2 RETURNING paid", args.Amount, args.Order).Scan(&left)
				return left, err
			},
		}.Tool()}
	})
	_, err := s.Pool.Exec(ctx, "CREATE TABLE "+s.Namespace+".orders (id text, paid bigint CHECK (paid >= 0)); INSERT INTO "+s.Namespace+".orders VALUES ('1042', 2000)")
	t.check(err)

	for _, id := range []string{"first", "first", "second"} {
		view, err := s.Executor.Do(ctx, "bot", intent.Intent{ID: id, Tool: "refund", Args: []byte(`{"order": "1042", "amount": 1500}`)})
		t.check(err)
		fmt.Printf("%s: %s %s\n", id, view.State, view.Next)
	}
	// Output:
	// first: succeeded use_result
	// first: succeeded use_result
	// second: failed replan
}
