package suggest

import "testing"

func TestClosest(t *testing.T) {
	t.Parallel()
	choices := []string{"url", "timeout", "settles_within", "tools"}
	for word, want := range map[string]string{"ulr": "url", "Timeout": "timeout", "settlesWithin": "settles_within", "tool": "tools", "banana": "", "": ""} {
		if got := Closest(word, choices); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
