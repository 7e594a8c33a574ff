package apiclient

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/semelhq/semel/intent"
)

// maxPage is the most items that the API gives to one request.
const maxPage = 1000

// A Filter narrows a list.
type Filter struct {
	// Equal holds query parameters. Empty ones are left out.
	Equal        map[string]string
	Since, Until time.Time
	// Limit is the most items to fetch, over as many pages as that takes. Zero is all of them.
	Limit int
}

func (f Filter) query() url.Values {
	query := url.Values{}
	for name, value := range f.Equal {
		query.Set(name, value)
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	for name, at := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}

// Pages gives a list one page at a time. It ends after an error.
type Pages[T any] = iter.Seq2[*intent.Page[T], error]

func pages[T any](ctx context.Context, c *Client, path string, f Filter) Pages[T] {
	return func(yield func(*intent.Page[T], error) bool) {
		query := f.query()
		for fetched := 0; f.Limit == 0 || fetched < f.Limit; {
			size := maxPage
			if f.Limit > 0 {
				size = min(size, f.Limit-fetched)
			}
			query.Set("limit", strconv.Itoa(size))
			page, err := call[intent.Page[T]](ctx, c, request{path: path, query: query})
			if !yield(page, err) || err != nil || page.Next == "" || page.Next == query.Get("cursor") {
				return
			}
			fetched += len(page.Items)
			query.Set("cursor", page.Next)
		}
	}
}

func list[T any](ctx context.Context, c *Client, path string, f Filter) (*intent.Page[T], error) {
	all := &intent.Page[T]{Items: []T{}}
	for page, err := range pages[T](ctx, c, path, f) {
		if err != nil {
			return nil, err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	return all, nil
}
