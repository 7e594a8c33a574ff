package config

import (
	"strings"
	"testing"
	"time"
)

func TestPrunePayloads(t *testing.T) {
	t.Parallel()
	if got := parse(t, "prune: {payloads: 30d}").Prune.Payloads; got != 720*time.Hour {
		t.Errorf("30d is read as %s", got)
	}
	for written, want := range map[string]string{
		"30ms": "at least 1s", "0s": "longer than zero", "-1d": "longer than zero", "30": "not a duration", "true": "not a duration", "9999d": "at most",
	} {
		_, err := Parse("semel.yaml", []byte("prune:\n  payloads: "+written))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "semel.yaml:2") {
			t.Errorf("%s: got %v, want its line and %q", written, err, want)
		}
	}
}
