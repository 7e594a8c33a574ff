package httptool

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
)

// plain is an argument that means nothing anywhere in a request.
const plain = "zq7plain9xk"

var fuzzScope = expr.NewScope(expr.Args, expr.Key, expr.Intent)

// FuzzTemplates fills a URL, a header and a body, in which $ stands for {{ args.v }},
// and reads the request as a server would. Whatever the argument is, the request
// must be the one that a plain argument gives, with only that text exchanged.
func FuzzTemplates(f *testing.F) {
	for _, address := range []string{
		"https://pay.example/a/$/b?q=$&$=1", "http://u:p@[::1]:81/.$;x/%$?a=b$%2", "https://pay.example$", "https://$@pay.example/",
		`https://pay.example/{{ args.v + "/" }}?gone={{ args.?x }}&k={{ {"a": key}.a }}`, "https://pay.example?$", "https://é.example/é $",
	} {
		for _, argument := range []string{"a b+é", "..", ".", "../../x", "%2e%2e", "@other.example/", "a&b=c#d?e", "a\r\nX-B: c", "{{ key }}${HOME}", "a][b", `","w":"`} {
			f.Add(address, "Token $", argument)
		}
	}
	f.Fuzz(func(t *testing.T, address, header, argument string) {
		e, err := endpointOf(address, header)
		if err != nil || strings.Contains(address+header, plain) {
			return
		}
		argument = strings.ToValidUTF8(argument, "?") // the parser of intents refuses the rest
		want, got := arrive(t, e, plain), arrive(t, e, argument)
		if want == nil || got == nil {
			return
		}
		if got.host != want.host || !slices.Equal(got.headers, want.headers) || len(got.path) != len(want.path) {
			t.Fatalf("the argument has changed the request's shape:\n got %+v\nwant %+v", got, want)
		}
		for i, segment := range got.path {
			if segment != want.path[i] && (segment == "" || segment == "." || segment == "..") {
				t.Fatalf("the path %q names another than %q", got.path, want.path)
			}
		}
		if strings.Contains(address+header, "{") {
			return // an expression may make anything of its argument
		}
		exchange := func(texts []string) {
			for i := range texts {
				texts[i] = strings.ReplaceAll(texts[i], plain, argument)
			}
		}
		exchange(want.path)
		exchange(want.query)
		want.note = strings.Trim(strings.ReplaceAll(want.note, plain, argument), " \t")
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("the argument did not arrive as itself:\n got %q\nwant %q", *got, *want)
		}
	})
}

func endpointOf(address, header string) (*Endpoint, error) {
	var templates []expr.Template
	for _, text := range []string{address, header, "$", "<$>", "{{ args.o }}"} {
		template, err := fuzzScope.Template(expr.Part{Text: strings.ReplaceAll(text, "$", "{{ args.v }}")})
		if err != nil {
			return nil, err
		}
		templates = append(templates, template)
	}
	u, err := ParseURL(templates[0])
	if err != nil {
		return nil, err
	}
	note, err := NewHeader("X-Note", templates[1])
	body := expr.Object{{Name: "whole", Value: templates[2]}, {Name: "part", Value: templates[3]}, {Name: "o", Value: templates[4]}}
	return &Endpoint{Method: http.MethodPost, URL: u, Headers: []Header{note}, Body: body}, err
}

// An arrival is a request as a server has decoded it.
type arrival struct {
	host, note string
	// query has names and values in turn.
	path, query, headers []string
}

// arrive is nil if the argument is refused. The request goes to a buffer, and to no host.
func arrive(t *testing.T, e *Endpoint, argument string) (a *arrival) {
	t.Helper()
	args, _ := json.Marshal(map[string]any{"v": argument, "o": map[string]string{argument: argument}}) // only strings
	for _, e.Encoding = range []Encoding{JSON, Form} {
		var m message
		if m.build(e, &expr.Vars{Call: intent.Call{Key: "the-key", Args: intent.NewArgs(args)}}) != nil {
			continue
		}
		var wire bytes.Buffer
		if m.request().Write(&wire) != nil {
			continue // nothing would be sent
		}
		sent, reader := wire.String(), bufio.NewReader(&wire)
		r, err := http.ReadRequest(reader)
		if err != nil {
			t.Fatalf("a server cannot read %q: %v", sent, err)
		}
		body, err := io.ReadAll(r.Body)
		if rest, _ := io.ReadAll(reader); err != nil || len(rest) > 0 || !bodyHolds(e.Encoding, body, argument) {
			t.Fatalf("the body does not hold just the argument: %q", sent)
		}
		a = decodeRequest(t, r)
	}
	return a
}

func bodyHolds(encoding Encoding, body []byte, argument string) bool {
	if encoding == Form {
		form, err := url.ParseQuery(string(body))
		return err == nil && !strings.ContainsAny(argument, "[]") &&
			reflect.DeepEqual(form, url.Values{"whole": {argument}, "part": {"<" + argument + ">"}, "o[" + argument + "]": {argument}})
	}
	var value any
	return json.Unmarshal(body, &value) == nil &&
		reflect.DeepEqual(value, map[string]any{"whole": argument, "part": "<" + argument + ">", "o": map[string]any{argument: argument}})
}

func decodeRequest(t *testing.T, r *http.Request) *arrival {
	t.Helper()
	decoded := func(text string, err error) string {
		if err != nil {
			t.Fatalf("a server cannot decode %q: %v", r.RequestURI, err)
		}
		return text
	}
	a := &arrival{host: r.Host, note: strings.Join(r.Header["X-Note"], "\n"), headers: slices.Sorted(maps.Keys(r.Header))}
	path, query, _ := strings.Cut(r.RequestURI, "?")
	for segment := range strings.SplitSeq(path, "/") {
		a.path = append(a.path, decoded(url.PathUnescape(segment)))
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		a.query = append(a.query, decoded(url.QueryUnescape(name)), decoded(url.QueryUnescape(value)))
	}
	return a
}
