package exportfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/must"
)

var paid = Selection{ID: "order.id", Reference: "payout_id", Where: []Condition{{"status", "paid"}, {"Status", "sent"}}}

func TestFormsOfOneExport(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		line int
	}{
		"commas":     {"order.id,payout_id,status\na,9007199254740993,paid\nb,2,failed\n", 2},
		"semicolons": {"Payouts, \"May\n;;\n\nOrder.ID ; Payout ID;STATUS;\n;;;\n a\u00a0; \"9007199254740993\";Paid;\nb;2;failed;\n", 6},
		"tabs":       {"memo\torder.id\tpayout_id\tstatus\n\ta\t9007199254740993\tsent\n\"x\ny\"\tb\t1.2E+15\t\n", 2},
		"joined":     {"order.id,payout_id,status\nb,2,failed\norder.id,payout_id,status\na,9007199254740993,paid", 4},
		"JSON Lines": {`{"order":null,"status":"failed"}` + "\n\n" + `{"order":{"id":"a"},"payout_id":9007199254740993,"status":"paid"}`, 3},
	} {
		export, err := Read([]byte(c.text), paid)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		want := []wire.ExportRow{{Line: c.line, ID: "a", Reference: "9007199254740993"}}
		must.Equal(t, name, fmt.Sprint(export.Rows, export.LeftOut, export.Unchecked), fmt.Sprint(want)+" 1 []")
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	const header = "order.id,payout_id,status\n"
	for text, want := range map[string]string{
		" \n":                           "empty",
		`[{"id":1}]`:                    "jq -c '.[]'",
		"{\n\"id\":1}":                  "line 1 is not JSON",
		`{"id":1,"status":"paid"}`:      `no line has a value at "order.id"; the first has "id", "status"`,
		"order.id;ref\x1b;status\n":     `"payout_id"; the likeliest has "order.id", "ref\x1b", "status"`,
		header + "1.23E+15,r,paid":      "line 2: \"order.id\" has \"1.23E+15\"",
		header + `a,"1,23E+15",paid`:    "rounded",
		header + "a,r,paid\norder-1":    "line 3 does not have the header's 3 cells, but 1",
		header + "a,Smith, J,paid":      "3 cells, but 4",
		header + "a,\"r,paid\nb,s,paid": "line 2: extraneous or missing",
		"status," + header + "a,b,c,d":  `2 columns are called "status"`,
		header + strings.Repeat("a,r,paid\n", wire.MaxReconcileRows+1): "more than 100000 rows",
	} {
		_, err := Read([]byte(text), paid)
		must.Contain(t, fmt.Sprint(err), want)
	}
}

func TestStatusesThatNoConditionNames(t *testing.T) {
	for text, want := range map[string]string{
		"id,Payout Status\na,paid\nb,Failed":                                       `[the column "Payout Status" has "paid", "failed"]`,
		"id,state\na,canceled":                                                     `[the column "state" has "canceled"]`,
		"id,status,statement\na,paid,x\nb,PAID,y":                                  `[]`,
		`{"id":1,"data":{"state":"ok"}}` + "\n" + `{"id":2,"data":{"state":null}}`: `[the column "data.state" has "ok", ""]`,
	} {
		export, err := Read([]byte(text), Selection{ID: "id"})
		must.Equal(t, text, fmt.Sprint(export.Unchecked, err), want+" <nil>")
	}
}
