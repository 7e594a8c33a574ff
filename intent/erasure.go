package intent

import "slices"

// NotAbout is the [Left.Why] of an intent or plan that only mentions the value.
const NotAbout = "it mentions the value, but its tool's `about` does not give that; add the argument there, and erase again"

// Erase asks for the removal of all that finished intents hold about one value.
type Erase struct {
	// About is the value, as a tool's `about` gives it.
	About string `json:"about"`
	// Note goes into the audit trail, so it must not hold the value. Only a dry run may leave it out.
	Note   string `json:"note,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Cursor is the Next of the answer before, if that had More.
	Cursor string `json:"cursor,omitempty"`
}

// An Erasure says what a request has erased, or in a dry run what it would.
type Erasure struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Erased has the ids of intents and plans. It leaves out those that had been erased before.
	Erased []string `json:"erased"`
	// Copies counts the other rows, and the messages in streams, that were erased. A dry run counts only those that it can tell already.
	Copies int `json:"copies"`
	// Left is what still holds the value, or may.
	Left []Left `json:"left"`
	// More says that the erasure is not finished. Send the request again, with Next as its Cursor.
	More bool   `json:"more"`
	Next string `json:"next,omitempty"`
}

// Left is something that an erasure did not reach.
type Left struct {
	// What is the id of an intent or plan, or else names a row or a stream.
	What string `json:"what"`
	Why  string `json:"why"`
}

// Whole sends the request again and again until an answer has no More, and gives the sum of the answers so far.
func (e Erase) Whole(send func(Erase) (Erasure, error)) (Erasure, error) {
	sum := Erasure{DryRun: e.DryRun, Erased: []string{}, Left: []Left{}}
	erased, left := map[string]bool{}, map[Left]bool{}
	for {
		answer, err := send(e)
		if err != nil {
			return sum, err
		}
		sum.Erased, sum.Left = appendNew(sum.Erased, answer.Erased, erased), appendNew(sum.Left, answer.Left, left)
		sum.Copies += answer.Copies
		if !answer.More {
			// A duplicate may be left in one answer, and erased with its twin in a later one.
			sum.Left = slices.DeleteFunc(sum.Left, func(l Left) bool { return erased[l.What] && l.Why == NotAbout })
			return sum, nil
		}
		e.Cursor = answer.Next
	}
}

func appendNew[T comparable](list, more []T, seen map[T]bool) []T {
	for _, item := range more {
		if !seen[item] {
			seen[item] = true
			list = append(list, item)
		}
	}
	return list
}
