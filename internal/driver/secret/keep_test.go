package secret

import (
	"fmt"
	"testing"
)

func TestRotationKeepsTheSetBounded(t *testing.T) {
	t.Parallel()
	var s Set
	token := func(n int) string { return fmt.Sprintf("%04d-a-token", n) }
	s.Add(token(0))
	release := s.Hold(token(1))
	const last = 500
	for n := range last + 1 {
		s.Rotate("tokens", token(n), "short")
	}
	for n, want := range map[int]bool{0: true, 1: true, 2: false, last - maxGenerations: false, last - maxGenerations + 1: true, last: true} {
		if s.Holds("it was "+token(n)) != want {
			t.Errorf("token %d: want %v", n, want)
		}
	}
	if release(); s.Holds(token(1)) {
		t.Error("a released value is still a secret")
	}
	if kept := maxGenerations + 1; len(s.Values()) != kept || len(s.forms) > kept*len(spellings(token(0))) {
		t.Errorf("%d values under %d heads are kept", len(s.Values()), len(s.forms))
	}
}
