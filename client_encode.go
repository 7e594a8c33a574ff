package semel

import (
	"fmt"
	"unicode/utf8"

	"github.com/semelhq/semel/intent"
)

// encodeSubmission returns an intent or plan as an executor will read it, or why that would refuse it.
func encodeSubmission[S intent.Intent | intent.Plan](value S) (intent.Submission, error) {
	var what, id string
	var texts []string
	switch v := any(value).(type) {
	case intent.Intent:
		what, id, texts = "intent", v.ID, []string{v.ID, v.Tool, v.Run, v.Reason, v.RepeatOf}
	case intent.Plan:
		what, id, texts = "plan", v.ID, []string{v.ID, v.Run, v.Reason}
		for _, step := range v.Steps {
			texts = append(texts, step.Name, step.Tool)
			for arg, source := range step.From {
				texts = append(texts, arg, source)
			}
		}
	}
	refuse := func(cause error) (intent.Submission, error) {
		return intent.Submission{}, fmt.Errorf("the %s %.80q was not sent: %w", what, id, cause)
	}
	// The encoder would repair these, and so could make one id of two.
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return refuse(fmt.Errorf("%.80q is not valid UTF-8; encode bytes as hex or base64", text))
		}
	}
	body, err := encodeValue(value)
	if err != nil {
		return refuse(fmt.Errorf("its Args must be one JSON object, and its times before the year 10000: %w", err))
	}
	submission, err := intent.Parse(body)
	if err != nil {
		return refuse(err)
	}
	return submission, nil
}
