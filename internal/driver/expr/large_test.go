package expr

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
)

func TestALargeBodyReadsAsIfItWereDecodedWhole(t *testing.T) {
	t.Parallel()
	list := strings.Repeat(` {"id" : 1.50, "s":"a,\\\"]}:"} ,`, 2000)
	body := []byte(` { "id":"first", "\u0069d" : "x", "":null, "n":12345678901234567890, "deep":{"data":[` + list + `[ ], null ], "none":{}}, "pad":[` + strings.Repeat(" ", 40<<10) + `] } `)
	const b = "response.body"
	for source, waits := range map[string]bool{
		b + ".id": false, b + ".n": false, b + `[""] == null`: false, "has(" + b + ".deep.gone)": false, b + ".?deep.?none": false,
		b + ".gone": false, `"deep" in ` + b: false, "size(" + b + ".pad)": false, b + ".deep.none == {}": false,
		b: true, b + ".deep.data[7].s": true, "size(" + b + ".deep.data)": true, b + ".deep.data.exists(r, r == null)": true,
		b + ".deep.data.slice(0, 2).map(r, r.id)": true, b + ".deep == " + b + ".deep": true, "null in " + b + ".deep.data": true,
	} {
		whole, waited := &classifier.Response{Body: body}, false
		if _, err := whole.JSON(); err != nil {
			t.Fatal(err)
		}
		want, wantErr := evaluate(t, source, &Vars{Response: whole})
		got, err := evaluate(t, source, &Vars{Response: &classifier.Response{Body: body, BeforeDecode: func() { waited = true }}})
		if got != want || (err == nil) != (wantErr == nil) || waited != waits {
			t.Errorf("%s = %.80s, %v, and waited is %t; want %.80s, %v", source, got, err, waited, want, wantErr)
		}
	}
}
