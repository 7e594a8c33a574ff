package textfile

import (
	"strings"
	"testing"
)

func TestATextMayFillItsLimitAndNoMore(t *testing.T) {
	limit, full := Limit{MiB: 1, Cure: "split it"}, strings.Repeat("x", 1<<20)
	if text, err := limit.Read("f", strings.NewReader(full)); err != nil || len(text) != len(full) {
		t.Errorf("at the limit: %d bytes, %v", len(text), err)
	}
	if _, err := limit.Read("f", strings.NewReader(full+"x")); err == nil || err.Error() != "f is larger than 1 MiB; split it" {
		t.Errorf("past the limit: %v", err)
	}
}
