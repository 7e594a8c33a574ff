package smtptool

import (
	"errors"
	"fmt"
	"net/mail"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/semelhq/semel/internal/driver/expr"
)

const (
	// maxAddresses is the fewest recipients that a server must take (RFC 5321).
	maxAddresses = 100
	maxAddress   = 254
	// maxName keeps a name, however it is quoted, within a header's line.
	maxName = 256
)

// ParseAddress reads exactly one address, with or without a name. It refuses the forms
// in which one reader might see another recipient than the next.
func ParseAddress(text string) (*mail.Address, error) {
	if breaksLine(text) {
		return nil, errLineBreak
	}
	if len(text) > 2*(maxName+maxAddress) {
		return nil, fmt.Errorf("%.80q… is too long for an address", text)
	}
	address, err := mail.ParseAddress(text)
	// A name may repeat its address, as mail programs write it.
	if signs := strings.Count(text, "@"); signs > 1 && (err != nil || signs > 2 || address.Name != address.Address) {
		return nil, fmt.Errorf("%.80q holds more than one address; give each as an item of a list", text)
	}
	if err != nil {
		return nil, fmt.Errorf("%.80q is not an address such as ann@example.com or Ann <ann@example.com>", text)
	}
	local, domain, _ := strings.Cut(address.Address, "@")
	domain, err = idna.Lookup.ToASCII(domain)
	address.Address = local + "@" + domain
	switch {
	case err != nil:
		return nil, fmt.Errorf("the domain of %.80q is not a valid name", text)
	// A relay reads % and ! as a route to another host.
	case strings.ContainsAny(local, `%!"(),:;<>[\]`) || strings.ContainsFunc(local, unicode.IsSpace) || !bare(address.Address):
		return nil, fmt.Errorf("%.80q needs quotes or names a route before its @; give a plain address", text)
	case breaksLine(address.Name):
		return nil, errLineBreak
	case len(address.Address) > maxAddress || len(address.Name) > maxName:
		return nil, fmt.Errorf("%.80q… is too long; an address has at most %d bytes, and its name %d", text, maxAddress, maxName)
	}
	return address, nil
}

// bare reports whether an address can be written with no quotes, as the envelope has it.
func bare(address string) bool {
	_, err := mail.ParseAddress(address)
	return err == nil
}

var errLineBreak = errors.New("it holds a line break or another control character; remove it")

func breaksLine(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' || r == '\u2028' || r == '\u2029' })
}

// addresses fills a field. What is absent, null or empty names nobody.
func addresses(field expr.Value, vars *expr.Vars) ([]*mail.Address, error) {
	if field == nil {
		return nil, nil
	}
	value, present, err := field.Eval(vars)
	if err != nil || !present {
		return nil, err
	}
	return appendAddresses(nil, value)
}

func appendAddresses(all []*mail.Address, value any) (_ []*mail.Address, err error) {
	switch v := value.(type) {
	case nil:
	case string:
		if v == "" {
			break
		}
		if len(all) == maxAddresses {
			return nil, fmt.Errorf("there are more than %d addresses; send several mails", maxAddresses)
		}
		address, err := ParseAddress(v)
		if err != nil {
			return nil, err
		}
		all = append(all, address)
	case []any:
		for _, item := range v {
			all, err = appendAddresses(all, item)
			if err != nil {
				return nil, err
			}
		}
	default:
		return nil, errors.New("an address must be a string, and several must be a list of strings")
	}
	return all, nil
}
