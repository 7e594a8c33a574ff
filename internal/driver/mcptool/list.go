package mcptool

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/semelhq/semel/classifier"
)

// A list of tools is read up to maxPages, and until it has maxListBytes.
const (
	maxPages     = 100
	maxListBytes = 64 << 20
)

// A toolList is what a server said of its tools at one time. It never changes.
type toolList struct {
	tools map[string]listing
	// began is when it was asked for, and epoch was that of the [sharedList] then.
	began time.Time
	epoch int64
}

// A sharedList is a server's latest list, which serves all its tools and agents.
type sharedList struct {
	// reading is held while the list is chosen or read. It guards latest.
	reading chan struct{}
	latest  *toolList
	// epoch grows whenever the list may have become wrong.
	epoch atomic.Int64
	// refresh asks [Follow] to look again soon.
	refresh chan struct{}
}

func newSharedList() sharedList {
	return sharedList{reading: make(chan struct{}, 1), refresh: make(chan struct{}, 1)}
}

// markStale has the next call read the list again.
func (l *sharedList) markStale() { l.epoch.Add(1) }

// markChanged does not wait for a call.
func (l *sharedList) markChanged() {
	l.markStale()
	select {
	case l.refresh <- struct{}{}:
	default:
	}
}

// tools returns the server's list. It asks only if the latest is stale, or was begun before a time. Its error is a [*notSent].
func (server *Server) tools(ctx context.Context, notBefore time.Time) (*toolList, error) {
	l := &server.pool.list
	select {
	case l.reading <- struct{}{}:
		defer func() { <-l.reading }()
	case <-ctx.Done():
		return nil, &notSent{verdict: classifier.Transient, why: "the timeout ran out while the MCP server was listing its tools"}
	}
	if l.latest != nil && l.latest.epoch == l.epoch.Load() && !l.latest.began.Before(notBefore) {
		return l.latest, nil
	}
	l.latest = nil
	acquire := func() (*session, bool, error) { return server.acquire(ctx, server.pool.common) }
	s, err := openWorking(ctx, acquire, func(ctx context.Context, s *session, _ bool) (err error) {
		l.latest, err = s.readList(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.release()
	return l.latest, nil
}

func (s *session) readList(ctx context.Context) (*toolList, error) {
	list := &toolList{tools: map[string]listing{}, began: time.Now(), epoch: s.pool.list.epoch.Load()}
	cursor, size := "", 0
	for range maxPages {
		x, err := s.askForTools(ctx, cursor)
		if err != nil {
			return nil, &notSent{verdict: classifier.Transient, why: "the MCP server did not list its tools: " + err.Error()}
		}
		if x.refusal != nil {
			return nil, s.refused("a request for its tools", x.refusal)
		}
		var page struct {
			Tools      []json.RawMessage
			NextCursor string
		}
		if response, verdict := judge(x); verdict != classifier.Succeeded || json.Unmarshal(x.result, &page) != nil {
			return nil, &notSent{verdict: classifier.Transient, why: "the MCP server did not list its tools", response: response}
		}
		for _, raw := range page.Tools {
			var listed listing
			_ = json.Unmarshal(raw, &listed) // A field of another type is left out, and harms no other field or tool.
			if _, seen := list.tools[listed.Name]; !seen {
				list.tools[listed.Name] = listed
			}
		}
		cursor = page.NextCursor
		size += len(x.result)
		if cursor == "" || size >= maxListBytes {
			break
		}
	}
	return list, nil
}
