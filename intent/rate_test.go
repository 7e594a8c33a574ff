package intent_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
)

func TestRates(t *testing.T) {
	t.Parallel()
	for text, gap := range map[string]time.Duration{
		"0": 0, "50": 20 * time.Millisecond, "50/s": 20 * time.Millisecond, " 50 / s ": 20 * time.Millisecond, "0.5/s": 2 * time.Second,
		"600/m": 100 * time.Millisecond, "600/min": 100 * time.Millisecond, "1/h": time.Hour, "1000000/s": time.Microsecond,
	} {
		if rate, err := intent.ParseRate(text); err != nil || rate.Gap() != gap {
			t.Errorf("%q has the gap %s, %v; want %s", text, rate.Gap(), err, gap)
		}
	}
	for _, text := range []string{"", "fast", "/s", "-1", "50/d", "0/d", "5/s/s", "0.9/h", "1000001/s", "NaN", "Inf", "1e999"} {
		if rate, err := intent.ParseRate(text); err == nil || !strings.Contains(err.Error(), "write it as 50/s") {
			t.Errorf("%q gives %v, %v", text, rate, err)
		}
	}
}

func TestARateInJSONIsANumberOrText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]intent.Rate{`2.5`: 2.5, `"120/m"`: 2, `"120\/m"`: 2, `null`: 0} {
		var got intent.Rate
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{`true`, `-1`, `""`, `[5]`} {
		if err := json.Unmarshal([]byte(text), new(intent.Rate)); err == nil || !strings.Contains(err.Error(), "is not a rate") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
