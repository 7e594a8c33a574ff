package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// spellings lists the ways in which a provider may echo a value. None is shorter than the value.
func spellings(value string) []string {
	forms := []string{value, html.EscapeString(value)}

	marshaled, _ := json.Marshal(value) // a string always can be
	for _, quoted := range []string{string(marshaled), string(quote(value)), strconv.Quote(value)} {
		inner := quoted[1 : len(quoted)-1]
		for _, form := range []string{inner, asciiOnly(inner)} {
			forms = append(forms, form, strings.ReplaceAll(form, "/", `\/`))
		}
	}

	query := url.QueryEscape(value)
	strict := strings.ReplaceAll(query, "+", "%20")
	for _, form := range []string{query, strict, strings.ReplaceAll(strict, "%2F", "/"), url.PathEscape(value)} {
		forms = append(forms, form, percentEscape.ReplaceAllStringFunc(form, strings.ToLower))
	}

	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		padded := encoding.EncodeToString([]byte(value))
		forms = append(forms, padded, strings.TrimRight(padded, "="), url.QueryEscape(padded))
		// Inside a longer text the value may start at any of three offsets. Only
		// the characters that hold none of its neighbours' bits are certain.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			forms = append(forms, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	return forms
}

func asciiOnly(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}
