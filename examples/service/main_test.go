package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A shop is the service's surroundings, which outlast its restarts.
type shop struct {
	*testsite.Site
	listen string
}

func newShop(t *testing.T) *shop {
	t.Helper()
	t.Parallel()
	return &shop{testsite.Unmigrated(t, teststack.Shared(t)), fmt.Sprint("127.0.0.1:", teststack.FreePort(t))}
}

func (s *shop) start() (stop func()) {
	s.T.Helper()
	database, err := url.Parse(s.DatabaseURL)
	if err != nil {
		s.T.Fatal(err)
	}
	query := database.Query()
	query.Set("search_path", s.Namespace) // gives each test its own table of returns
	database.RawQuery = query.Encode()
	env := map[string]string{
		"DATABASE_URL": database.String(), "NATS_URL": s.NATSURL, "SEMEL_NAMESPACE": s.Namespace,
		"PAY_URL": s.Provider.URL(), "LISTEN": s.listen,
	}
	stop = s.Background(func(ctx context.Context) error {
		return run(ctx, func(name string) string { return env[name] }, zerolog.Nop())
	})
	teststack.Eventually(s.T, "the service to listen", func() bool {
		if s.T.Failed() {
			s.T.FailNow()
		}
		status, _ := s.send(http.MethodGet, "0")
		return status == http.StatusNotFound
	})
	return stop
}

func (s *shop) send(method, path string) (status int, body string) {
	response, err := servertest.Send(s.T.Context(), method, "http://"+s.listen+"/returns/"+path, "", "")
	if err != nil {
		return 0, err.Error()
	}
	return response.Status, string(response.Body)
}

func (s *shop) expect(method, path string, want int) {
	s.T.Helper()
	if status, body := s.send(method, path); status != want {
		s.T.Fatalf("%s %s gave %d %s, want %d", method, path, status, body, want)
	}
}

func (s *shop) awaitView(order, text string) {
	s.T.Helper()
	teststack.Eventually(s.T, "a view with "+text, func() bool {
		_, body := s.send(http.MethodGet, order)
		return strings.Contains(body, text)
	})
}

func TestALostReplyAndASecondRunMakeOneEffect(t *testing.T) {
	s := newShop(t)
	s.Provider.Script("1042", faulty.LoseReply)
	for range 2 {
		stop := s.start()
		s.expect(http.MethodPut, "1042?amount=1500", http.StatusAccepted)
		// A GET would submit the intent too, so none is sent until the outbox alone has done so.
		teststack.Eventually(t, "the refund", func() bool { return s.Provider.Effects("1042") > 0 })
		s.awaitView("1042", `"attempts":2,"result":{"id":"rec_1"}`)
		s.expect(http.MethodPut, "1042?amount=1600", http.StatusConflict)
		stop()
	}
	if requests, effects := len(s.Provider.Requests("1042")), s.Provider.Effects("1042"); requests != 2 || effects != 1 {
		t.Errorf("%d requests made %d effects, want 2 and 1", requests, effects)
	}
}

func TestNoReturnIsStoredWithoutItsIntent(t *testing.T) {
	s := newShop(t)
	s.start()
	if _, err := s.Pool(t).Exec(t.Context(), "DROP FUNCTION "+s.Namespace+".publish(text, text)"); err != nil {
		t.Fatal(err)
	}
	s.expect(http.MethodPut, "1?amount=1500", http.StatusServiceUnavailable)
	s.expect(http.MethodGet, "1", http.StatusNotFound)
}

func TestRefusals(t *testing.T) {
	s := newShop(t)
	s.start()
	for _, path := range []string{"1", "1?amount=0", "1?amount=1.5", "a~b?amount=1"} {
		s.expect(http.MethodPut, path, http.StatusBadRequest)
	}
	s.Provider.Script("1", faulty.Refuse(http.StatusUnprocessableEntity))
	s.expect(http.MethodPut, "1?amount=1500", http.StatusAccepted)
	s.awaitView("1", `"next":"replan"`)
	if made := s.Provider.Ledger(); len(made) != 0 {
		t.Errorf("the provider made %+v", made)
	}
}
