package mention_test

import (
	"testing"

	"github.com/semelhq/semel/internal/text/mention"
)

func TestAValueIsFoundHoweverItIsEscaped(t *testing.T) {
	finder := mention.Of(`josé/"1"@example.com`)
	for text, want := range map[string]bool{
		`josé/"1"@example.com`:                          true,
		`{"to":"jos\u00E9\/\"1\"@example.com"}`:         true,
		`"{\"to\":\"jos\\u00e9/\\\"1\\\"@example.com\"`: true,
		`?to=jos%C3%A9%2F%221%22%40example.com&a=1`:     true,
		`"Dear\njosé/\"1\"@example.com."`:               true,
		`\u003cjosé/"1"@example.com\u003e`:              true,
		`JOSé/"1"@Example.com`:                          true,
		`san.josé/"1"@example.com`:                      false,
		`sanjosé/"1"@example.com`:                       false,
		`josé/"1"@example.community`:                    false,
		`josé/"1"@exampleXcom`:                          false,
	} {
		if got := finder.In([]byte(text)); got != want {
			t.Errorf("in %s: got %t", text, got)
		}
	}
}
