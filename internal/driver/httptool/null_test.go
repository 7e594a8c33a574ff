package httptool_test

import (
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestNullIsLeftOutWhereTextIsNeeded(t *testing.T) {
	t.Parallel()
	p := serve(t, nil)
	driver := declare(t, p.URL, `http: {url: "BASE/a?n={{ args.?n }}&deep={{ args.?n.?x }}&per={{ args.?n.orValue(10) }}&q={{ args.q }}",
		headers: {X-N: "{{ args.?n }}"}, body: {q: "{{ args.q }}", m: "{{ args.?m }}"}}`)
	const withNull, without = `{"q": 1, "m": null, "n": null}`, `{"q": 1, "m": null}`
	send(t, driver, withNull)
	r := p.requests()[0]
	must.Equal(t, "the request", r.RequestURI+" "+r.body, `/a?per=10&q=1 {"q":1,"m":null}`)
	must.Equal(t, "values of the header", len(r.Header["X-N"]), 0)

	must.Equal(t, "the digest", prepare(t, driver, withNull).Digest(), prepare(t, driver, without).Digest())
	identity := driver.(interface{ RequestIdentity(intent.Call) []byte }).RequestIdentity
	must.Contain(t, string(identity(callWith(withNull))), "per=")
	must.Equal(t, "the identity", string(identity(callWith(withNull))), string(identity(callWith(without))))

	if _, err := driver.Prepare(callWith(`{"q": null}`)); err == nil {
		t.Error("a null was placed where a value is required")
	}
}

// Stored digests cover such requests.
func TestNullStaysForATemplateThatCanSpellIt(t *testing.T) {
	t.Parallel()
	p := serve(t, nil)
	send(t, declare(t, p.URL, `http: {url: "BASE/a?has={{ args.?n.hasValue() }}&is={{ args.?n.optMap(n, n == null) }}"}`), `{"n": null}`)
	must.Equal(t, "the request", p.requests()[0].RequestURI, "/a?has=true&is=true")
}
