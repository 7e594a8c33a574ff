package mcptool

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/transit"
	"github.com/semelhq/semel/internal/memory"
)

const (
	// maxMessage bounds one message of a server. It leaves room for a result that is cut at 1 MiB.
	maxMessage = 16 << 20
	// firstPingWithin is how long a server that has never answered a ping may take, before it is asked for its tools instead.
	firstPingWithin = 3 * time.Second
	// aliveWithin is how long a server that has let a request time out has to show that it still answers.
	aliveWithin = 3 * time.Second

	methodDiscover = "server/discover"
)

// A session is the SDK's, with a tap under it. The SDK rounds large integers, and
// its errors do not tell whether anything was sent, so answers are taken from the tap.
type session struct {
	pool       *pool
	dialer     dialer
	connection connection
	client     *mcp.ClientSession
	tap        *tap
	// discover sends server/discover. It is nil in the older revisions, which have ping instead.
	discover func(context.Context) error

	// retired ends when the session is to take no more calls. It is closed once it has no users, whom the pool's lock guards.
	retired context.Context
	retire  context.CancelFunc
	users   int

	// answersPing and ignoresPing say what the first ping has shown.
	answersPing, ignoresPing atomic.Bool
	// suspected is set while retireUnlessAlive runs.
	suspected atomic.Bool
}

// ask has the SDK make one request. The error is nil if the server answered, however it did.
// If the time runs out, the SDK cancels the request, and the session lasts only if the server still answers.
func (s *session) ask(ctx context.Context, method string, request func(context.Context) error) (*exchange, error) {
	x, err := s.send(ctx, method, request)
	if err != nil && x.sent && transit.Over(ctx) != nil && !s.suspected.Swap(true) {
		s.hold()
		go s.retireUnlessAlive()
	}
	return x, err
}

func (s *session) send(ctx context.Context, method string, request func(context.Context) error) (*exchange, error) {
	x := &exchange{method: method, inSession: s.connection.SessionID() != ""}
	x.deadline, _ = ctx.Deadline()
	if method == methodCall {
		x.account = memory.From(ctx)
	}
	err := request(context.WithValue(ctx, askedKey{}, x))
	s.tap.waiting.Delete(x.id)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.over = true
	switch over := transit.Over(ctx); {
	case x.result != nil || x.failure != nil || x.refusal != nil:
		return x, nil
	case s.connection.life().stopped.Err() != nil && err != nil:
		return x, err
	case over != nil:
		return x, over
	case err == nil:
		return x, errors.New("its answer was empty")
	}
	return x, err
}

func (s *session) retireUnlessAlive() {
	defer s.release()
	defer s.suspected.Store(false)
	ctx, cancel := context.WithTimeout(s.retired, aliveWithin)
	defer cancel()
	if s.probe(ctx) != nil && transit.Over(ctx) != nil {
		s.retire()
	}
}

// probe finds out whether the server still answers in this session. An error of the protocol is an answer. Its error is a [*notSent].
func (s *session) probe(ctx context.Context) error {
	x, err := s.ping(ctx)
	switch {
	case err != nil:
		return &notSent{verdict: classifier.Transient, why: "the MCP server did not answer a ping: " + err.Error()}
	case x.refusal != nil:
		return s.refused("a ping", x.refusal)
	}
	return nil
}

// isForgotten reports whether the server refuses a ping as it would for a session that it does not know.
func (s *session) isForgotten(ctx context.Context) bool {
	x, err := s.ping(ctx)
	return err == nil && lostSession(x)
}

// ping makes the cheapest request that the server answers. For one that leaves ping unanswered, that is tools/list.
func (s *session) ping(ctx context.Context) (*exchange, error) {
	ping := func(ctx context.Context) error { return s.client.Ping(ctx, nil) }
	switch {
	case s.discover != nil:
		return s.ask(ctx, methodDiscover, s.discover)
	case s.answersPing.Load():
		return s.ask(ctx, "ping", ping)
	case s.ignoresPing.Load():
		return s.askForTools(ctx, "")
	}
	bounded, cancel := withHalfTheTime(ctx, firstPingWithin)
	defer cancel()
	x, err := s.send(bounded, "ping", ping)
	if err == nil && x.refusal == nil {
		s.answersPing.Store(true)
		return x, nil
	}
	if err == nil && asksToWait(x.refusal) {
		return x, nil
	}
	x, err = s.askForTools(ctx, "")
	s.ignoresPing.Store(err == nil && x.refusal == nil)
	return x, err
}

func (s *session) askForTools(ctx context.Context, cursor string) (*exchange, error) {
	return s.ask(ctx, "tools/list", func(ctx context.Context) error {
		_, err := s.client.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		return err
	})
}

// refused judges the refusal of a request that comes before a call. Servers give a session that they have
// forgotten many statuses, so any 4xx but a rate limit retires it. An outage does not, since the session may outlast that.
func (s *session) refused(what string, refusal *classifier.Response) *notSent {
	if refusal.Status >= http.StatusBadRequest && refusal.Status < http.StatusInternalServerError && !asksToWait(refusal) {
		s.retire()
	}
	where, _ := s.dialer.identity()
	return refusedBeforeCall(what, refusal, where)
}
