package classifier

import (
	"testing"
	"time"
)

func TestAFindingCountsOnlyPastTheSettleTimeOfBothClocks(t *testing.T) {
	t.Parallel()
	const step = Skew(30 * time.Second)
	for name, c := range map[string]struct {
		ended, asked Skew
		began        int
		want         bool
	}{
		"only the first clock has passed it":  {0, step, 32, false},
		"both have, after a forward step":     {0, step, 42, true},
		"only the second clock has passed it": {0, -step, 10, false},
		"both have, after a backward step":    {0, -step, 12, true},
		"the skew is constant":                {step, step, 12, true},
	} {
		// With two attempts and no key, a failed record must wait for the settle time as an absence does.
		h := history(bounded, Attempt{Verdict: Transient}, Attempt{Verdict: Unknown, EndedSkew: c.ended})
		for _, finding := range []Finding{Absent, FailedForGood} {
			got, why := h.Disproves(finding, Inquiry{Began: at(c.began), Skew: c.asked, Attempts: 2, Terms: bounded, Digest: digest})
			if got != c.want {
				t.Errorf("%s: %s counts: %v (%s)", name, finding, got, why)
			}
		}
		h.Attempts[0].Verdict = Succeeded
		if got := h.CanStillLand(at(c.began), c.asked); got == c.want {
			t.Errorf("%s: can still land: %v", name, got)
		}
	}
}

func TestAFailedRecordCoversAKeyThatIsAliveByBothClocks(t *testing.T) {
	t.Parallel()
	h := history(keyed, Attempt{Verdict: Unknown}, Attempt{Verdict: Unknown})
	for skew, want := range map[Skew]bool{0: true, Skew(time.Minute): true, Skew(-time.Minute): false} {
		if got, _ := h.Disproves(FailedForGood, Inquiry{Began: at(50), Skew: skew, Attempts: 2, Terms: keyed, Digest: digest}); got != want {
			t.Errorf("under a skew of %s it counts: %v", time.Duration(skew), got)
		}
	}
}
