package tracing

import (
	"strings"
	"testing"
)

func TestOnlyAWellFormedContextIsKept(t *testing.T) {
	const ids = "-000102030405060708090a0b0c0d0e0f-1011121314151617-01"
	const parent = "00" + ids
	for name, c := range map[string]struct {
		parents, states []string
		want            string
	}{
		"two states":      {[]string{parent}, []string{"a=1", "b=2"}, parent + " a=1,b=2"},
		"a later version": {[]string{"01" + ids + "-more"}, nil, parent},
		"a long one":      {[]string{"01" + ids + "-" + strings.Repeat("x", maxParent)}, nil, ""},
		"two parents":     {[]string{parent, parent}, nil, ""},
		"no parent":       {nil, []string{"a=1"}, ""},
		"no trace":        {[]string{"00-" + strings.Repeat("0", 32) + "-1011121314151617-01"}, nil, ""},
		"a broken parent": {[]string{parent + "\r\nX: y"}, []string{"a=1"}, ""},
		"a broken state":  {[]string{parent}, []string{"a=1\r\nX: y"}, parent},
	} {
		if got := Pack(WithHeader(t.Context(), map[string][]string{"TraceParent": c.parents, State: c.states})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoContextAllocatesNothing(t *testing.T) {
	ctx, header := t.Context(), map[string][]string{"Accept": {"*/*"}}
	var fields map[string]string
	if n := testing.AllocsPerRun(100, func() { fields = Fields(Unpack(Pack(WithHeader(ctx, header)))) }); n != 0 || fields != nil {
		t.Errorf("%v allocations, and the fields %v", n, fields)
	}
}
