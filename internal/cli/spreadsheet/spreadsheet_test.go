package spreadsheet

import (
	"strings"
	"testing"
)

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"": "", "refund-1": "refund-1", "Zoë": "Zoë", `{"a":-1}`: `{"a":-1}`, "maybe 3 more": "maybe 3 more",
		"123e4567-e89b-12d3-a456-426614174000": "123e4567-e89b-12d3-a456-426614174000",
		"01ARZ3NDEKTSV4RRFFQ69G5FAV":           "01ARZ3NDEKTSV4RRFFQ69G5FAV",

		"=1+1": "'=1+1", "+14155550100": "'+14155550100", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "'quoted": "''quoted",
		"  =1": "'  =1", "\u00a0=1": "'\u00a0=1", "\t=1": `'\t=1`, "\r=1": `'\u000d=1`, "\ufeff=1": `'\ufeff=1`, "a\n=1": `a\n=1`, "a\xff": "a\ufffd",
		"4242424242424242424": "'4242424242424242424", "007": "'007", "1e5": "'1e5", "1/2": "'1/2", "Mar-1": "'Mar-1", "TRUE": "'TRUE",
		"a;=1": "a;'=1", `a; "=1`: `a;' "=1`, "a; b": "a; b",

		strings.Repeat("x", 40_000) + "=1": strings.Repeat("x", maxCell-1) + "…",
	} {
		if got := Text(text); got != want {
			t.Errorf("%.40q became %.40q, and not %.40q", text, got, want)
		}
	}
}
