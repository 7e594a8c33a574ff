package outbox

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/s2"
)

// A row lives for a moment, yet all of it is logged, and most of a small
// CloudEvent is the same each time. So one is stored compressed against these
// words. They are part of the stored form, and never change.
const commonWords = `{"specversion":"1.0","id":"","source":"/semel/semel","type":"semel.intent.succeeded","subject":"",` +
	`"time":"","datacontenttype":"application/json","traceparent":"00-","data":{"id":"","agent":"","tool":"","run":"","reason":"",` +
	`"state":"succeeded","attempts":1,"result":{"id":"","status":""},"reference":"","next":"use_result",` +
	`"advice":"This is done; use the result. Do not send it again, unless a second effect is meant: then name this id in repeat_of.",` +
	`"version":2,"created_at":"","updated_at":""}}`

// mostPacked is about the size from which PostgreSQL compresses a row by itself.
const mostPacked = 2000

var dictionary = sync.OnceValue(func() *s2.Dict { return s2.MakeDictManual([]byte(commonWords), 0) })

// pack gives the stored form of a body, and says whether that is compressed.
func pack(body []byte) (stored []byte, packed bool) {
	if len(body) > mostPacked || !bytes.HasPrefix(body, []byte(`{"specversion"`)) {
		return body, false
	}
	return dictionary().Encode(nil, body), true
}

func unpack(stored []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(stored); err != nil || size > mostPacked {
		return nil, s2.ErrCorrupt
	}
	return dictionary().Decode(nil, stored)
}
