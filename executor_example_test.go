package semel_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/semeltest"
	"github.com/semelhq/semel/tool"
)

func ExampleNewExecutor() {
	t := new(exampleT)
	defer t.end()
	servers := semeltest.Start(t, nil)

	type person struct {
		Name string `json:"name"`
	}
	greet := semel.Func[person, string]{Name: "greet", Call: func(_ context.Context, _ intent.Call, p person) (string, error) {
		return "hello, " + p.Name, nil
	}}.Tool()
	executor, err := semel.NewExecutor(semel.Config{Pool: servers.Pool, Conn: servers.Conn, Namespace: servers.Namespace, Tools: []*tool.Tool{greet}})
	t.check(err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- executor.Run(ctx) }()

	view, err := executor.Do(ctx, "bot", intent.Intent{ID: "greet-ada", Tool: "greet", Args: []byte(`{"name": "Ada"}`)})
	t.check(err)
	fmt.Println(view.State, string(view.Result))
	stop()
	fmt.Println(<-stopped)
	// Output:
	// succeeded "hello, Ada"
	// <nil>
}

// A step fails, so the one before it is undone.
func ExampleExecutor_DoPlan() {
	t := new(exampleT)
	defer t.end()
	type booking struct{ Code string }
	s := semeltest.Start(t, func(*semeltest.Stack) []*tool.Tool {
		return []*tool.Tool{
			semel.Func[struct{}, booking]{
				Name:     "book",
				Call:     func(context.Context, intent.Call, struct{}) (booking, error) { return booking{"B7"}, nil },
				UndoTool: "release",
				Undo:     func(_ struct{}, made booking) (any, bool) { return made, true },
			}.Tool(),
			semel.Func[booking, any]{Name: "release", Call: func(_ context.Context, _ intent.Call, b booking) (any, error) {
				fmt.Println("released", b.Code)
				return nil, nil
			}}.Tool(),
			semel.Func[struct{}, any]{Name: "charge", Call: func(context.Context, intent.Call, struct{}) (any, error) {
				return nil, semel.Semantic(errors.New("the card was declined"))
			}}.Tool(),
		}
	})
	view, err := s.Executor.DoPlan(context.Background(), "bot", intent.Plan{ID: "trip-1", OnFailure: intent.Undo, Steps: []intent.Step{
		{Name: "book", Tool: "book"}, {Name: "charge", Tool: "charge"},
	}})
	t.check(err)
	fmt.Println(view.State)
	// Output:
	// released B7
	// undone
}

// showRefusal runs a tool whose first attempt returns err, and whose second succeeds.
func showRefusal(err error) {
	t := new(exampleT)
	defer t.end()
	s := semeltest.Start(t, func(*semeltest.Stack) []*tool.Tool {
		return []*tool.Tool{semel.Func[struct{}, any]{Name: "send", Call: func(_ context.Context, call intent.Call, _ struct{}) (any, error) {
			if call.Attempt == 1 {
				return nil, err
			}
			return nil, nil
		}}.Tool()}
	})
	view, failure := s.Executor.Do(context.Background(), "bot", intent.Intent{ID: "send-1", Tool: "send"})
	t.check(failure)
	fmt.Println(view.State, "at attempt", view.Attempts)
}

func ExampleTransient() {
	showRefusal(semel.Transient(errors.New("the queue is full")))
	// Output: succeeded at attempt 2
}

func ExampleRetryAfter() {
	showRefusal(semel.RetryAfter(errors.New("too many requests"), 600*time.Millisecond))
	// Output: succeeded at attempt 2
}

func ExampleSemantic() {
	showRefusal(semel.Semantic(errors.New("there is no such address")))
	// Output: failed at attempt 1
}

func ExampleFatal() {
	showRefusal(semel.Fatal(errors.New("the API key was revoked")))
	// Output: dead at attempt 1
}
