package memory

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// A Body is a reader that counts what it has given against an account. It takes room
// as the bytes arrive, so a slow sender holds only what it has sent. When there is none, it
// reads no further until there is room for the whole, so that whoever has room can finish.
type Body struct {
	Reader  io.Reader
	Account *Account
	// Use is [Requests] or [Replies]. A reply's wait is never given up.
	Use Use
	// Most is how long the body can be, and Copies how many times each byte will be in memory.
	Most, Copies int
	// Extra is the room that it will need once it is read. It is reserved only if the body has to wait.
	Extra int

	read, room int
	waited     bool
}

func (b *Body) Read(into []byte) (int, error) {
	if b.read >= b.room {
		if err := b.makeRoom(); err != nil {
			return 0, err
		}
	}
	n, err := b.Reader.Read(into[:min(len(into), b.room-b.read)])
	b.read += n
	if err != nil && b.waited {
		b.Account.Set(b.Use, b.read*b.Copies+b.Extra)
	}
	return n, err
}

func (b *Body) makeRoom() error {
	// One byte past the most lets the reader tell its end.
	whole := max(b.Most, b.read) + 1
	b.room = min(max(2*b.read, Small/b.Copies), whole)
	if b.waited || b.Account.Try(Arriving, b.room*b.Copies) {
		return nil
	}
	b.room, b.waited = whole, true
	ctx := context.Context(b.Account)
	if b.Use == Replies {
		ctx = context.WithoutCancel(ctx)
	}
	if err := b.Account.Wait(ctx, b.Use, whole*b.Copies+b.Extra); err != nil {
		return err
	}
	b.Account.Release(Arriving)
	return nil
}

// ReadAll reads to the end, and gives what it has read even with an error. It allocates no more than it has room for.
func (b *Body) ReadAll() ([]byte, error) {
	var data []byte
	for {
		if b.read >= b.room {
			if err := b.makeRoom(); err != nil {
				return data, err
			}
		}
		if len(data) == cap(data) {
			size := max(4*len(data), bytes.MinRead)
			if b.Most < Small {
				size = max(size, b.Most+1)
			}
			grown := make([]byte, len(data), min(size, b.room))
			copy(grown, data)
			data = grown
		}
		n, err := b.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return data, err
		}
	}
}

// ReadRequest reads a request's body of up to most bytes, of which the account will keep
// so many copies. The time that it waits for memory does not count against within.
func (a *Account) ReadRequest(w http.ResponseWriter, r *http.Request, most int64, copies int, within time.Duration) ([]byte, error) {
	timed := &timedReader{http.MaxBytesReader(w, r.Body, most), a, http.NewResponseController(w), time.Now().Add(within)}
	if r.ContentLength >= 0 {
		most = min(most, r.ContentLength)
	}
	body := Body{Reader: timed, Account: a, Use: Requests, Most: int(most), Copies: copies}
	data, err := body.ReadAll()
	if err == nil {
		_ = timed.control.SetReadDeadline(time.Time{}) // Otherwise it would cut a wait short.
	}
	return data, err
}

type timedReader struct {
	body     io.Reader
	account  *Account
	control  *http.ResponseController
	deadline time.Time
}

func (t *timedReader) Read(into []byte) (int, error) {
	waited, _ := t.account.timeWaited()
	_ = t.control.SetReadDeadline(t.deadline.Add(waited)) // A writer with no deadlines has no socket to tie up.
	return t.body.Read(into)
}
