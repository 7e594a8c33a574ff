package console

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/store/query"
)

// paged reads the page of a list that a visit asks for. If others have emptied that page, it gives the first,
// so that an empty page always means an empty list. It does not redirect, which a refresh would take for a sign-out.
func paged[T any](l links, v *visit, list func(query.Paging) (intent.Page[T], error)) ([]T, pager, error) {
	paging := v.paging()
	page, err := list(paging)
	if err != nil || len(page.Items) > 0 || paging.Cursor == "" {
		return page.Items, l.pager(v, page.Next), err
	}
	paging.Cursor = ""
	page, err = list(paging)
	return page.Items, pager{Next: l.pager(v, page.Next).Next}, err
}
