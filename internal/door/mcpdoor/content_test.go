package mcpdoor

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

func TestABlockReachesTheHostAsItselfIfTheHostCanReadIt(t *testing.T) {
	t.Parallel()
	const never = "9999"
	for content, since := range map[string]string{
		`{"type":"text","text":"MARK","annotations":{"priority":0.5,"audience":["user"]},"_meta":{"n":18446744073709551617}}`: "",
		`{"type":"image","mimeType":"image/png","data":"MARK"}`:                                                               "",
		`{"type":"resource","resource":{"uri":"file:///MARK","text":""}}`:                                                     "",
		`{"type":"resource","resource":{"uri":"file:///a","blob":"MARK"}}`:                                                    "",
		`{"type":"audio","mimeType":"audio/wav","data":"MARK"}`:                                                               "2025-03-26",
		`{"type":"resource_link","uri":"file:///a","name":"MARK"}`:                                                            "2025-06-18",
		`{"type":"image","mimeType":"image/png","data":"MARK[redacted]"}`:                                                     never,
		`{"type":"image","data":"MARK"}`:                                                                                      never,
		`{"type":"text","text":"MARK","annotations":{"priority":7}}`:                                                          never,
		`{"type":"text","text":"MARK","annotations":null}`:                                                                    never,
		`{"type":"hologram","text":"MARK"}`:                                                                                   never,
	} {
		view := &intent.View{State: intent.Succeeded, Next: intent.UseResult, Result: json.RawMessage(`{"content":[` + content + `],"structuredContent":{"kept":1}}`)}
		for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2026-07-28"} {
			sent := split(encode(answer(view, revision)))
			blocks := items(sent.get("content"))
			text := split(blocks[0]).text("text")
			passed := len(blocks) == 2 && string(blocks[1]) == content
			if want := revision >= since; passed != want || strings.Contains(text, "MARK") == want || !strings.Contains(text, `{"kept":1}`) {
				t.Errorf("%s in %s gave %s", content, revision, sent.get("content"))
			}
			if result := split(sent.get("structuredContent")).get("result"); string(result) != string(view.Result) {
				t.Errorf("the structured view has the result %s", result)
			}
		}
	}
}

func TestBinaryDataReachesTheHostOnlyInItsBlock(t *testing.T) {
	t.Parallel()
	data := strings.Repeat("QUJD", 1000)
	for _, content := range []string{
		`{"type":"image","mimeType":"image/png","data":"` + data + `"}`,
		`{"type":"resource","resource":{"uri":"file:///a","blob":"` + data + `"}}`,
	} {
		result := `{"content":[` + content + `],"structuredContent":{"copy":` + content + `}}`
		sent := answer(&intent.View{State: intent.Succeeded, Next: intent.UseResult, Result: json.RawMessage(result)}, assumedRevision)
		if copies := strings.Count(string(encode(sent)), data); copies != 1 || string(encode(sent.Content[1])) != content {
			t.Errorf("the answer has %d copies of the data of %.20s", copies, content)
		}
		want := strings.ReplaceAll(result, data, "[4000 bytes of base64 left out]")
		if got := split(encode(sent.StructuredContent)).get("result"); string(got) != want {
			t.Errorf("the structured view has the result %.200s", got)
		}
	}
}

func TestADuplicateThatIsNotDoneDoesNotRepeatItsTwinsContent(t *testing.T) {
	t.Parallel()
	view := &intent.View{State: intent.Duplicate, Next: intent.Stop, Result: json.RawMessage(`{"content":[{"type":"text","text":"Written."}]}`)}
	if got := encode(answer(view, assumedRevision).Content); strings.Contains(string(got), "Written.") {
		t.Errorf("it gave %s", got)
	}
}

func TestAResultOfAnotherKindStaysText(t *testing.T) {
	t.Parallel()
	view := &intent.View{State: intent.Succeeded, Next: intent.UseResult, Result: json.RawMessage(`{"id":"page","content":[{"type":"text","text":"a"}]}`)}
	if got := answer(view, assumedRevision); len(got.Content) != 1 {
		t.Errorf("it gave %s", encode(got))
	}
}
