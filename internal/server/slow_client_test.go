package server

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	listener := must.Get(listen(t.Context(), "listen", "127.0.0.1:0"))(t)
	defer func() { _ = listener.Close() }()
	client := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String()))(t)
	defer func() { _ = client.Close() }()
	conn := must.Get(writeTimeoutListener{listener, 50 * time.Millisecond}.Accept())(t)

	answer := make([]byte, 2<<20) // The kernel would take all of this, if it were let.
	_, err := conn.Write(answer)
	must.Equal(t, "the write timed out", errors.Is(err, os.ErrDeadlineExceeded), true)
	_, err = io.ReadFull(client, answer)
	must.Equal(t, "the client's connection is broken", err != nil, true)
}
