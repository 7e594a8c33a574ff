package record

import (
	"crypto/sha256"
	"fmt"
	"net/mail"
	"regexp"
	"slices"
	"strings"

	"github.com/semelhq/semel/dedupe"
)

const (
	// MaxAbout is how many values an intent can be about. Any more are left out.
	MaxAbout = 128
	// maxAboutBytes bounds one value. It has room for any mail address.
	maxAboutBytes = 256
	// maxAddressText is the longest text that is read as mail addresses.
	maxAddressText = 8 << 10
)

var wholeNumberWithZeros = regexp.MustCompile(`^(-?[1-9][0-9]*|0)\.0+$`)

// AboutValues gives what some texts are about, each value once and in one spelling. A text that lists mail addresses gives each of them.
func AboutValues(texts []string) (values []string) {
	for _, text := range texts {
		for _, value := range splitAddresses(text) {
			if len(values) == MaxAbout {
				return values
			}
			value = spellAbout(value)
			if value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	return values
}

// splitAddresses gives the mail addresses in a text, in lower case and without their display names. Any other text stays whole.
func splitAddresses(text string) []string {
	if len(text) > maxAddressText || !strings.Contains(text, "@") {
		return []string{text}
	}
	addresses, err := mail.ParseAddressList(strings.TrimSpace(text))
	if err != nil {
		return []string{text}
	}
	plain := make([]string, len(addresses))
	for i, address := range addresses {
		plain[i] = strings.ToLower(address.Address)
	}
	return plain
}

// spellAbout ends a long value with a hash of the whole, so that two which begin alike stay different.
func spellAbout(value string) string {
	value = strings.ToValidUTF8(strings.TrimSpace(value), "\ufffd")
	if len(value) > maxAboutBytes {
		return fmt.Sprintf("%s…%.16x", strings.ToValidUTF8(value[:maxAboutBytes/2], ""), sha256.Sum256([]byte(value)))
	}
	return wholeNumberWithZeros.ReplaceAllString(value, "$1")
}

// AboutMark is held by the intents that are about a value, however that is spelled. Nobody holds that of an empty value.
func AboutMark(value string) dedupe.Mark {
	if values := AboutValues([]string{value}); len(values) == 1 {
		value = values[0]
	}
	return markOfAbout(value)
}

func markOfAbout(value string) dedupe.Mark { return dedupe.NewMark("about", value) }

// AboutMarks has the [AboutMark] of each value that the intent is about.
func (it *Intent) AboutMarks() (marks []dedupe.Mark) {
	for _, value := range it.About {
		marks = append(marks, markOfAbout(value))
	}
	return marks
}
