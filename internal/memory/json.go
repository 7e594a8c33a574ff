package memory

import "bytes"

// What decoded JSON takes in Go. An object is a map with room for eight members.
const (
	perByte   = 3
	perObject = 340
	perValue  = 64
)

// Decoded is about the most that some JSON takes once it is decoded. Dense JSON
// takes up to ninety times its length. Punctuation in strings counts too, which errs on the safe side.
func Decoded(text []byte) int {
	objects := bytes.Count(text, []byte("{"))
	values := bytes.Count(text, []byte(",")) + bytes.Count(text, []byte(":")) + bytes.Count(text, []byte("["))
	return perByte*len(text) + perObject*objects + perValue*values
}
