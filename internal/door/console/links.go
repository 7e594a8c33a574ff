package console

import (
	"net/url"
	"strings"
)

// links makes every address in the console.
type links struct {
	// base is the root, after the path of public_url if that has one.
	base string
}

// Page is the address of a path below the root. A parameter, given as a name and a value, is left out if it is empty.
func (l links) Page(path string, params ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(params); i += 2 {
		if params[i+1] != "" {
			values.Set(params[i], params[i+1])
		}
	}
	return withQuery(l.base+path, values.Encode())
}

// Of is the address of one of the cases, intents, plans or dead letters. An id
// that a browser or a proxy could take for part of a path goes in the query.
func (l links) Of(kind, id string) string {
	if id == "." || id == ".." || strings.ContainsAny(id, `/\`) {
		return l.Page("/"+kind+"/", "id", id)
	}
	return l.Page("/" + kind + "/" + url.PathEscape(id))
}

func (l links) here(v *visit) string {
	return withQuery(l.base+strings.TrimPrefix(v.URL.EscapedPath(), root), v.URL.Query().Encode())
}

// A pager is the way through a list. Either address may be empty.
type pager struct{ First, Next string }

func (l links) pager(v *visit, cursor string) (p pager) {
	path, values := l.base+strings.TrimPrefix(v.URL.EscapedPath(), root), v.URL.Query()
	if values.Get("cursor") != "" {
		values.Del("cursor")
		p.First = withQuery(path, values.Encode())
	}
	if cursor != "" {
		values.Set("cursor", cursor)
		p.Next = withQuery(path, values.Encode())
	}
	return p
}

func withQuery(path, query string) string {
	if query == "" {
		return path
	}
	return path + "?" + query
}
