package reply

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/semelhq/semel/classifier"
)

// FromHTTP makes a response of what came over HTTP, with its body unpacked and in UTF-8.
// Partial says that body is only the beginning. No step gives more than limit bytes.
func FromHTTP(raw *http.Response, body []byte, partial bool, limit int) *classifier.Response {
	response := &classifier.Response{Status: raw.StatusCode, Header: make(map[string]string, len(raw.Header)), Body: body, Partial: partial}
	for name, values := range raw.Header {
		response.Header[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	if len(body) == 0 {
		return response
	}
	if err := unpack(response, limit); err != nil {
		// Packed bytes tell nobody anything, and may hold a secret that cannot be scrubbed.
		response.Body, response.Undecodable = nil, err
		return response
	}
	response.Undecodable = toUTF8(response, limit)
	return response
}

func unpack(response *classifier.Response, limit int) (err error) {
	var unpacked io.Reader
	coding := strings.ToLower(response.Header["content-encoding"])
	switch coding {
	case "", "identity":
		return nil
	case "gzip", "x-gzip":
		unpacked, err = gzip.NewReader(bytes.NewReader(response.Body))
	case "deflate":
		unpacked, err = zlib.NewReader(bytes.NewReader(response.Body))
	default:
		return errors.New("the response's Content-Encoding is neither gzip nor deflate; ask for one of those in Accept-Encoding")
	}
	if err != nil {
		return fmt.Errorf("the response's body is not the %s that it declares", coding)
	}
	body, err := io.ReadAll(io.LimitReader(unpacked, int64(limit)+1))
	if err != nil {
		return fmt.Errorf("the response's %s is damaged or cut short", coding)
	}
	response.Body = body[:min(len(body), limit)]
	response.Partial = response.Partial || len(body) > limit
	return nil
}

// toUTF8 leaves the body as it is if that fails. [classifier.Response.Text] checks one that declares UTF-8 or nothing.
func toUTF8(response *classifier.Response, limit int) error {
	_, params, _ := mime.ParseMediaType(response.Header["content-type"]) // a malformed type declares nothing
	label := params["charset"]
	if label == "" {
		return nil
	}
	charset, err := htmlindex.Get(label)
	switch {
	case err != nil:
		return errors.New("the response declares a charset that is not known")
	case charset == unicode.UTF8:
		return nil
	case utf8.Valid(response.Body) && utf8.RuneCount(response.Body) < len(response.Body):
		// Servers often put a default label on UTF-8. Taken at its word, "Köln" would be "KÃ¶ln", and a search would miss it.
		return errors.New("the response's body reads as UTF-8, but declares another charset")
	case strings.EqualFold(label, "utf-16") && !hasByteOrderMark(response.Body):
		return errors.New("the response's body is UTF-16 with no byte order mark")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), response.Body)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) && !response.Partial {
		return errors.New("the response's body is not in the charset that it declares")
	}
	response.Body = text[:min(len(text), limit)]
	response.Partial = response.Partial || len(text) > limit
	return nil
}

func hasByteOrderMark(body []byte) bool {
	return bytes.HasPrefix(body, []byte{0xFE, 0xFF}) || bytes.HasPrefix(body, []byte{0xFF, 0xFE})
}
