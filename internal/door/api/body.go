package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/text/suggest"
)

const (
	// bodyWithin is how long a caller may take to send a body.
	bodyWithin = 30 * time.Second
	// commandCopies counts a body that is committed whole: the message, its rows and the witness's copy. Longer ones go in parts.
	commandCopies = 4
)

// body reads no more than the route allows, and nothing if the length already says too much.
// It also waits for room to decode the body, which the caller must release.
func (c *call) body() ([]byte, error) {
	most := c.route.maxBody
	tooLarge := func() error {
		c.w.Header().Set("Connection", "close")
		if most == intent.MaxSize {
			return problem(http.StatusRequestEntityTooLarge, "too_large", "the body is %v", intent.ErrTooLarge)
		}
		return problem(http.StatusRequestEntityTooLarge, "too_large", "the body is larger than %d KiB; send less at a time", most>>10)
	}
	if c.ContentLength > most {
		return nil, tooLarge()
	}
	if encoding := c.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, unreadable("the body is encoded as %.40q; send plain JSON", encoding)
	}
	copies := 1
	if most <= maxDeclarationsBody+intent.MaxSize {
		copies = commandCopies
	}
	data, err := c.account.ReadRequest(c.w, c.Request, most, copies, bodyWithin)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, unreadable("the body broke off, or took more than %s; send the whole of it", bodyWithin)
	}
	return data, c.account.Wait(c.Context(), memory.Decoding, memory.Decoded(data))
}

// parse reads the body with one of the parsers of package intent.
func parse[T any](c *call, parser func([]byte) (T, error)) (parsed T, err error) {
	data, err := c.body()
	if err != nil {
		return parsed, err
	}
	parsed, err = parser(data)
	c.account.Release(memory.Decoding)
	if err != nil {
		return parsed, unreadable("%v", err)
	}
	return parsed, nil
}

// strictly reads an object into a struct, and repairs nothing. An empty body stands for {}.
func strictly[T any](data []byte) (parsed T, err error) {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return parsed, errors.New("the body is UTF-16; encode it as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		return parsed, nil
	}
	if _, err := intent.Decode(data); err != nil {
		return parsed, err
	}
	err = fill(reflect.ValueOf(&parsed).Elem(), data)
	return parsed, err
}

// fill sets a struct's fields by their exact names, where encoding/json would fold case and ignore unknown ones.
func fill(into reflect.Value, data []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil || members == nil {
		return errors.New("this is not a JSON object; send one, in braces")
	}
	fields := map[string]reflect.Value{}
	for _, f := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = into.FieldByIndex(f.Index)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field, known := fields[name]
		if !known {
			return fmt.Errorf("unknown field %.80q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(fields))))
		}
		if string(members[name]) == "null" {
			continue
		}
		if err := fillField(field, members[name]); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}

func fillField(field reflect.Value, data []byte) error {
	if t := field.Type(); t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		var items []json.RawMessage
		if json.Unmarshal(data, &items) != nil {
			return errors.New("it must be an array of objects")
		}
		for i, item := range items {
			field.Set(reflect.Append(field, reflect.Zero(t.Elem())))
			if err := fill(field.Index(i), item); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	}
	err := json.Unmarshal(data, field.Addr().Interface())
	if err == nil {
		return nil
	}
	switch field.Interface().(type) {
	case intent.Rate:
		return err
	case time.Time:
		return errors.New("it must be " + aTime)
	case bool:
		return errors.New("it must be true or false")
	case int:
		return errors.New("it must be a whole number")
	case []string:
		return errors.New("it must be an array of strings")
	}
	return errors.New("it must be a string, in double quotes")
}
