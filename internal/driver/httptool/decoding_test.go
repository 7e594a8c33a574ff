package httptool_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/semelhq/semel/classifier"
)

func packed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestABodyIsDecodedOrProvesNothing(t *testing.T) {
	t.Parallel()
	const text, latin = `{"order":"Köln"}`, "{\"order\":\"K\xf6ln\"}"
	wide := func(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
		return encoded
	}
	for _, c := range []struct {
		name, charset, coding, body string
		readable                    bool
	}{
		{"plain", "UTF-8", "identity", text, true},
		{"Latin-1", "ISO-8859-1", "", latin, true},
		{"UTF-16", "utf-16", "", wide(unicode.BigEndian, unicode.UseBOM, text), true},
		{"gzip of Latin-1", "latin1", "GZIP", packed(gzip.NewWriter, latin), true},
		{"deflate", "", "deflate", packed(zlib.NewWriter, text), true},
		{"undeclared Latin-1", "", "", latin, false},
		{"Latin-1 declared as UTF-8", "utf-8", "", latin, false},
		{"UTF-8 declared as Latin-1", "ISO-8859-1", "", text, false},
		{"undeclared UTF-16", "", "", wide(unicode.LittleEndian, unicode.IgnoreBOM, `{}`), false},
		{"UTF-16 in an unknown order", "utf-16", "", wide(unicode.BigEndian, unicode.IgnoreBOM, text), false},
		{"broken Shift JIS", "shift_jis", "", "\x81", false},
		{"an unknown charset", "x-other", "", `{}`, false},
		{"an unknown coding", "", "br", `{}`, false},
		{"not gzip", "", "gzip", `{}`, false},
		{"cut gzip", "", "gzip", packed(gzip.NewWriter, text)[:15], false},
		{"too large once unpacked", "", "gzip", packed(gzip.NewWriter, strings.Repeat(" ", 8<<20)+text), false},
	} {
		p := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", `application/json; charset="`+c.charset+`"`)
			w.Header().Set("Content-Encoding", c.coding)
			_, _ = io.WriteString(w, c.body)
		})
		// With an Accept-Encoding of the tool's own, net/http unpacks nothing.
		const call = `http: {url: "BASE", headers: {Accept-Encoding: "gzip, deflate"}}`
		finding, verdict := classifier.Inconclusive, classifier.Unknown
		if c.readable {
			finding, verdict = classifier.Found, classifier.Succeeded
		}
		for _, holds := range []string{`response.body.order == 'Köln'`, `response.text.contains('Köln')`} {
			driver := declare(t, p.URL, call+`, lookup: {http: {url: "BASE"}, found: "`+holds+`", absent: "true"},
				classify: [{when: "`+holds+`", verdict: succeeded}, {when: "response.status == 200", verdict: semantic}]`)
			if got := driver.Lookup(t.Context(), callWith(`{}`)); got.Finding != finding {
				t.Errorf("%s, %s: the finding is %s (%s)", c.name, holds, got.Finding, got.Detail)
			}
			if got := send(t, driver, `{}`); got.Verdict != verdict {
				t.Errorf("%s, %s: the verdict is %s (%s)", c.name, holds, got.Verdict, got.Detail)
			}
		}
		if got := send(t, declare(t, p.URL, call), `{}`); got.Verdict != classifier.Succeeded || c.readable && string(got.Result) != text {
			t.Errorf("%s with no rule: %s, %.80s", c.name, got.Verdict, got.Result)
		}
	}
}
