package plainjson

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
)

// Decode reads the first JSON value of a text. It keeps every digit of a number that lands in an interface.
func Decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// AsInteger spells a whole number, such as 1.0 or 1e3, as digits alone. It leaves a fraction
// as it is, and also a number that is far too long for any type of integer.
func AsInteger(n json.Number) json.Number {
	// This bounds the characters and the exponent, since multiplying out 1e999999999 would not end.
	const most = 64
	_, exponent, _ := strings.Cut(strings.ToLower(string(n)), "e")
	if power, _ := strconv.Atoi(exponent); len(n) > most || power > most || power < -most {
		return n
	}
	if exact, ok := new(big.Rat).SetString(string(n)); ok && exact.IsInt() {
		return json.Number(exact.Num().String())
	}
	return n
}
