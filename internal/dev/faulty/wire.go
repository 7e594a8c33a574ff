package faulty

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

type answer struct {
	status int
	body   string
}

func (a answer) write(w http.ResponseWriter) {
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.body) // clients go away on purpose
}

// A record is an effect as clients see it.
type record struct {
	ID     string          `json:"id"`
	Order  string          `json:"order"`
	Amount json.RawMessage `json:"amount"`
	Key    string          `json:"key"`
}

func (e *Effect) record() record { return record{e.ID, e.Order, e.amount, e.Key} }

// readEffect reads the effect that a request asks for. It refuses nothing,
// since a test wants to see whatever was sent.
func readEffect(r *http.Request, body []byte) *Effect {
	var fields struct{ Order, Amount json.RawMessage }
	effect := &Effect{Key: r.Header.Get("X-Ref")}
	if json.Unmarshal(body, &fields) == nil {
		effect.amount = fields.Amount
		if json.Unmarshal(fields.Order, &effect.Order) != nil {
			effect.Order = string(fields.Order) // a number, say
		}
	} else {
		form, _ := url.ParseQuery(string(body))
		effect.Order = form.Get("order")
		if form.Has("amount") {
			effect.amount = formValue(form.Get("amount"))
		}
	}
	effect.Order = cmp.Or(effect.Order, r.URL.Query().Get("order"))
	if amount, err := strconv.ParseInt(string(effect.amount), 10, 64); err == nil {
		effect.Amount = amount
	}
	return effect
}

// formValue gives a form's text the JSON type that it looks like.
func formValue(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return json.RawMessage(encode(text))
}

func problem(kind, message string) string {
	return encode(map[string]any{"error": map[string]string{"type": kind, "message": message}})
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // only strings and valid JSON are ever encoded
	}
	return string(text)
}
