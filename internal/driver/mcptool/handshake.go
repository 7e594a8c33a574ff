package mcptool

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
)

const (
	// olderRevision is the newest one whose handshake every older server knows.
	olderRevision = "2025-11-25"
	// discoverWithin is how long a server may be silent on server/discover before it is sent initialize.
	discoverWithin = 3 * time.Second
)

// beginSession tries the newest revision first. Some older servers ignore its
// server/discover and some die of it, so those are reached without it. Its error is a [*notSent].
func (server *Server) beginSession(ctx context.Context) (*session, error) {
	p := server.pool
	h := &handshake{skipDiscover: p.skipDiscover.Load(), patient: p.handshakeFailed.Load()}
	s, err := h.run(ctx, server)
	if err != nil && h.mayTryAgain && ctx.Err() == nil {
		h = &handshake{skipDiscover: true}
		s, err = h.run(ctx, server)
	}
	p.handshakeFailed.Store(err != nil)
	p.skipDiscover.Store(err == nil && (h.skipDiscover || h.discoverIgnored))
	return s, err
}

// A handshake is one try to begin a session, on a connection of its own.
type handshake struct {
	skipDiscover bool
	// patient lifts discoverWithin, for a server that is slow to start and knows only the newest revision.
	patient bool

	// discoverIgnored says that server/discover met no answer in time.
	discoverIgnored bool
	// mayTryAgain says that server/discover may be what made it fail.
	mayTryAgain bool
}

func (h *handshake) run(ctx context.Context, server *Server) (*session, error) {
	conn, err := server.pool.dial(server.dialer)
	if err != nil {
		return nil, err
	}
	s := &session{pool: server.pool, dialer: server.dialer, connection: conn, users: 1}
	s.tap = &tap{Connection: conn, toolsChanged: server.pool.list.markChanged}
	s.retired, s.retire = context.WithCancel(conn.life().stopped)

	client := mcp.NewClient(&mcp.Implementation{Name: "semel", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would answer input_required by calling again
	})
	client.AddSendingMiddleware(neverCacheLists, h.watchDiscover(s))
	options := &mcp.ClientSessionOptions{}
	if h.skipDiscover {
		options.ProtocolVersion = olderRevision
	}
	s.client, err = client.Connect(ctx, s.tap, options)
	if err == nil {
		if s.client.InitializeResult().ProtocolVersion <= olderRevision {
			s.discover = nil
		}
		return s, nil
	}
	_ = conn.Close()
	why := conn.whyNoHandshake(ctx, err)
	_, isChild := conn.(*child)
	h.mayTryAgain = !h.skipDiscover && why.verdict == classifier.Transient && why.retryAfter == 0 && (isChild || h.discoverIgnored)
	return nil, why
}

// watchDiscover bounds the wait for server/discover, after which the SDK goes on to initialize.
// It also keeps that request for the session, since the SDK offers no way to make it again.
func (h *handshake) watchDiscover(s *session) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != methodDiscover {
				return next(ctx, method, request)
			}
			s.discover = func(ctx context.Context) error {
				_, err := next(ctx, method, request)
				return err
			}
			most := discoverWithin
			if h.patient {
				most = time.Hour
			}
			bounded, cancel := withHalfTheTime(ctx, most)
			defer cancel()
			result, err := next(bounded, method, request)
			h.discoverIgnored = err != nil && bounded.Err() != nil
			return result, err
		}
	}
}

// neverCacheLists is needed because a list from the SDK's cache would not pass the tap.
func neverCacheLists(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

// withHalfTheTime gives a request at most so long, and leaves half of what remains for another in its place.
func withHalfTheTime(ctx context.Context, most time.Duration) (context.Context, context.CancelFunc) {
	if deadline, bounded := ctx.Deadline(); bounded {
		most = min(most, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, most)
}
