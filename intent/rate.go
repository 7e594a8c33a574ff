package intent

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Rate is a number of calls a second. Zero means no limit.
type Rate float64

// ParseRate reads "50", "50/s", "600/m" or "100/h".
func ParseRate(text string) (Rate, error) {
	count, unit, _ := strings.Cut(text, "/")
	per := map[string]float64{"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}[strings.TrimSpace(unit)]
	n, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	if rate := n / per; err == nil && (rate == 0 || rate >= 1.0/3600 && rate <= 1e6) {
		return Rate(rate), nil
	}
	return 0, fmt.Errorf("%.40q is not a rate from 1/h to 1000000/s; write it as 50/s, 600/m or 100/h", text)
}

// UnmarshalJSON reads a number, or a string as [ParseRate] does.
func (r *Rate) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	*r, err = ParseRate(text)
	return err
}

// Gap is the time between two calls.
func (r Rate) Gap() time.Duration {
	if r <= 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / float64(r))
}
