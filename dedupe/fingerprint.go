// Package dedupe knows when two requests are the same. It owns fingerprints,
// idempotency keys, the table in which every id is claimed for good, and the
// marks by which twins and loops are found.
//
// Fingerprints, keys and marks are stored, so how they are derived never
// changes.
package dedupe

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/semelhq/semel/intent"
)

// A Fingerprint identifies what is asked for, by value. Key order, spacing,
// escapes and the spelling of a number do not matter; every digit does.
type Fingerprint [sha256.Size]byte

func (f Fingerprint) String() string { return hex.EncodeToString(f[:]) }

// OfCall is the fingerprint of a tool with its arguments.
func OfCall(tool string, args *intent.Args) Fingerprint {
	return sha256.Sum256(appendValue(appendText(make([]byte, 0, 256), 'I', tool), args.Value()))
}

// OfPlan is the fingerprint of a plan's steps and what it does on failure.
// The plan must come from [intent.Parse], which fills in the defaults.
func OfPlan(plan *intent.Plan) Fingerprint {
	buf := appendText(nil, 'P', string(plan.OnFailure))
	for _, step := range plan.Steps {
		from := make(map[string]any, len(step.From))
		for arg, source := range step.From {
			from[arg] = source
		}
		buf = appendValue(buf, []any{step.Name, step.Tool, intent.NewArgs(step.Args).Value(), from})
	}
	return sha256.Sum256(buf)
}

// keySpace is the UUID namespace of all keys.
var keySpace = uuid.MustParse("5e3e1a0c-6f0d-4b7a-9c52-8d1f2b7c4e90")

// Key is an intent's idempotency key, a UUID. It is derived and not random, so a
// restored database gives the same one. n is 0 until an operator asks for a new key.
func Key(namespace, id string, fingerprint Fingerprint, n int) string {
	name := appendText(appendText(make([]byte, 0, 128), 's', namespace), 's', id)
	name = binary.AppendUvarint(append(name, fingerprint[:]...), uint64(n))
	return uuid.NewHash(sha256.New(), keySpace, name, 5).String()
}

// appendValue writes a decoded JSON value so that only equal values give equal
// bytes: every part has a tag, and every string, array and object has its length.
func appendValue(buf []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		buf = binary.AppendUvarint(append(buf, 'o'), uint64(len(v)))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			buf = appendValue(appendText(buf, 's', key), v[key])
		}
		return buf
	case []any:
		buf = binary.AppendUvarint(append(buf, 'a'), uint64(len(v)))
		for _, item := range v {
			buf = appendValue(buf, item)
		}
		return buf
	case string:
		return appendText(buf, 's', v)
	case json.Number:
		return appendText(buf, 'n', normalize(string(v)))
	case bool:
		return appendText(buf, 'b', strconv.FormatBool(v))
	}
	return append(buf, '0')
}

func appendText(buf []byte, tag byte, text string) []byte {
	return append(binary.AppendUvarint(append(buf, tag), uint64(len(text))), text...)
}

// normalize spells a JSON number as its significant digits and an exponent. It
// works on the text, so nothing is rounded and no exponent is written out.
func normalize(number string) string {
	number, negative := strings.CutPrefix(strings.ToLower(number), "-")
	mantissa, power, _ := strings.Cut(number, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.ParseInt(power, 10, 64) // 0 if there is none; the parser bounds its length
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	if negative {
		significant = "-" + significant
	}
	return significant + "e" + strconv.FormatInt(exponent, 10)
}
