package console

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/semelhq/semel/internal/text/terminal"
)

//go:embed templates static
var files embed.FS

// pages renders the templates. Each defines "main", and may use those of layout.html, parts.html and controls.html.
type pages struct {
	// parsed is lazy, since most executors never serve a page.
	parsed func() (map[string]*template.Template, error)
}

// A heading is what the layout needs to know of a page.
type heading struct {
	Title string
	// Section is the path of the menu's entry under which the page belongs.
	Section string
	// Live says that the page refreshes by itself.
	Live bool
}

// A frame is what a template is given.
type frame struct {
	heading
	session
	Trouble *trouble
	// PageID goes into every form, and tells a repeat of one from a new request. See [Console.once].
	PageID string
	// Posted says that the page answers a form which was not taken.
	Posted bool
	// Page is the page's own data.
	Page  any
	typed func(name string) string
}

// Typed is what was posted under a name, for a form that is shown again.
func (f frame) Typed(name string) string { return f.typed(name) }

func newPages(l links) *pages {
	functions := template.FuncMap{
		"page": l.Page, "link": l.Of,
		"asset": func(name string) string { return l.Page("/static/"+name, "v", assetVersion()) },
		"text":  marked, "value": markedValue, "line": markedLine, "plain": terminal.Line, "cut": cut, "sentence": sentence,
		"fields": fieldsOf, "exact": exact, "stamp": stamp, "relative": relative, "number": number, "count": count,
		"kind": kindName, "decided": decidedAs, "happened": happened, "roles": roleNames, "pair": pair, "packed": packIDs,
		"digest": digest, "stopDigest": stopDigest, "argsDigest": argsDigest,
	}
	return &pages{sync.OnceValues(func() (map[string]*template.Template, error) {
		shared, err := template.New("").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/controls.html")
		if err != nil {
			return nil, err
		}
		names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
		parsed := map[string]*template.Template{}
		for _, name := range names {
			parsed[strings.TrimSuffix(path.Base(name), ".html")], err = template.Must(shared.Clone()).ParseFS(files, name)
			if err != nil {
				return nil, err
			}
		}
		return parsed, nil
	})}
}

// Frame finds the frame again in a pair.
func (f frame) Frame() frame { return f }

// pair lets a template hand a part both the frame and one value.
func pair(f frame, value any) any {
	return struct {
		frame
		It any
	}{f, value}
}

// show sends nothing if the page cannot be rendered.
func (p *pages) show(v *visit, name string, h heading, data any) error {
	parsed, err := p.parsed()
	if err != nil {
		return err
	}
	var body bytes.Buffer
	if err := parsed[name].ExecuteTemplate(&body, "layout", frame{h, v.session, v.trouble, rand.Text(), v.posted(), data, v.field}); err != nil {
		return err
	}
	status := http.StatusOK
	if v.trouble != nil {
		status = v.trouble.status
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	v.w.WriteHeader(status)
	_, _ = v.w.Write(body.Bytes()) // it fails only if the visitor has gone
	return nil
}

var assetTypes = map[string]string{"console.css": "text/css; charset=utf-8", "console.js": "text/javascript; charset=utf-8", "icon.svg": "image/svg+xml"}

// assetVersion changes whenever an asset does.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	assets, _ := files.ReadDir("static") // it is embedded
	for _, asset := range assets {
		content, _ := files.ReadFile("static/" + asset.Name())
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if assetTypes[name] == "" {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == assetVersion() { // during a rollout, another release's page may be asking
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", assetTypes[name])
	http.ServeFileFS(w, r, files, "static/"+name)
}
