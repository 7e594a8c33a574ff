package semeltest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"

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

type payment struct {
	Order string `json:"order"`
}

// tools has one with no key and no lookup, so every doubt is left for a person.
func tools(s *semeltest.Stack) []*tool.Tool {
	return []*tool.Tool{semel.Func[payment, any]{Name: "pay", Call: func(_ context.Context, _ intent.Call, p payment) (any, error) {
		response, err := http.PostForm(s.Provider.URL()+"/pay", url.Values{"order": {p.Order}})
		if err != nil {
			return nil, err
		}
		_ = response.Body.Close()
		if response.StatusCode == http.StatusTooManyRequests {
			return nil, semel.Transient(errors.New(response.Status))
		}
		return nil, nil
	}}.Tool()}
}

func ExampleStart() {
	t := new(exampleT)
	defer t.end()
	s := semeltest.Start(t, tools)
	s.Provider.Script("refused", semeltest.Refuse(http.StatusTooManyRequests))
	s.Provider.Script("lost-reply", semeltest.LoseReply())
	s.Provider.Script("lost-request", semeltest.LoseRequest())
	s.Provider.Script("late", semeltest.CommitWhen(make(chan struct{})))

	for _, order := range []string{"refused", "lost-reply", "lost-request", "late"} {
		view, err := s.Client.Do(context.Background(), intent.Intent{ID: order, Tool: "pay", Args: fmt.Appendf(nil, `{"order": %q}`, order)})
		if err != nil {
			t.Fatalf("%v", err)
		}
		fmt.Printf("%s: %s, requests %d, effects %d\n", order, view.State, s.Provider.Requests(order), s.Provider.Effects(order))
	}
	// Output:
	// refused: succeeded, requests 2, effects 1
	// lost-reply: unknown, requests 1, effects 1
	// lost-request: unknown, requests 1, effects 0
	// late: unknown, requests 1, effects 0
}
