package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// tolerance is how far a signed time may be from this machine's, either way. It bounds the replay of a copied event.
const tolerance = 5 * time.Minute

var errMismatch = errors.New("none matches the body; check the secret under webhook.verify, and that no proxy changes the body")

// A Verifier says why an event's signature will not do. Its error quotes nothing of the event.
type Verifier func(header http.Header, body []byte, now time.Time) error

// Standard verifies as Standard Webhooks has it. The key is the secret, decoded.
func Standard(key []byte) (Verifier, error) {
	library, err := standardwebhooks.NewWebhookRaw(key)
	if err != nil {
		return nil, err
	}
	return func(header http.Header, body []byte, now time.Time) error {
		switch err := library.VerifyIgnoringTimestamp(body, header); {
		case errors.Is(err, standardwebhooks.ErrNoMatchingSignature):
			return errMismatch
		case err != nil:
			return errors.New("it needs the headers Webhook-Id, Webhook-Signature and Webhook-Timestamp, the last in seconds")
		}
		return checkTime(header.Get(standardwebhooks.HeaderWebhookTimestamp), now)
	}, nil
}

// Stripe verifies the header Stripe-Signature, which has a v1 for each secret that is in use.
func Stripe(secret string) Verifier {
	return func(header http.Header, body []byte, now time.Time) error {
		times := listed(header, "Stripe-Signature", "t=")
		if len(times) != 1 {
			return errors.New("it needs the header Stripe-Signature, with one t")
		}
		want := sign(secret, []byte(times[0]+"."), body)
		if !anyMatches(listed(header, "Stripe-Signature", "v1="), hex.DecodeString, want) {
			return errMismatch
		}
		return checkTime(times[0], now)
	}
}

// An Encoding is how a signature is written.
type Encoding string

// The encodings of a signature.
const (
	Hex    Encoding = "hex"
	Base64 Encoding = "base64"
)

// HMAC verifies a header that holds a prefix and then the HMAC-SHA256 of the body alone. No time is signed, so none is checked.
func HMAC(secret, name, prefix string, encoding Encoding) Verifier {
	decode := hex.DecodeString
	if encoding == Base64 {
		decode = base64.StdEncoding.DecodeString
	}
	return func(header http.Header, body []byte, _ time.Time) error {
		if header.Get(name) == "" {
			return fmt.Errorf("it needs the header %s", name)
		}
		if !anyMatches(listed(header, name, prefix), decode, sign(secret, body)) {
			return errMismatch
		}
		return nil
	}
}

// listed gives those of a header's items, between commas, that begin with the prefix, and leaves the prefix off.
func listed(header http.Header, name, prefix string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(header.Values(name), ","), ",") {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(item), prefix); ok {
			items = append(items, rest)
		}
	}
	return items
}

func sign(secret string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

func anyMatches(signatures []string, decode func(string) ([]byte, error), want []byte) bool {
	for _, signature := range signatures {
		if got, err := decode(signature); err == nil && hmac.Equal(got, want) {
			return true
		}
	}
	return false
}

func checkTime(seconds string, now time.Time) error {
	signed, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil || signed < now.Add(-tolerance).Unix() || signed > now.Add(tolerance).Unix() {
		return fmt.Errorf("its time is more than %.0f minutes from the executor's; have the event signed again, and check both clocks", tolerance.Minutes())
	}
	return nil
}
