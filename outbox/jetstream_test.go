package outbox

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func (s *site) publish(msgs ...Message) []error {
	for i := range msgs {
		if msgs[i].ID == uuid.Nil {
			msgs[i].ID = uuid.New()
		}
	}
	return JetStream(s.JS)(s.T.Context(), msgs)
}

func TestPublishesInOrderAndOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	msgs := s.messages(batchCount+20, "")
	must.NoError(t, errors.Join(s.publish(msgs...)...))
	must.NoError(t, errors.Join(s.publish(msgs...)...))
	s.expectStored(len(msgs))
	for i, got := range s.Messages(t, s.stream()) {
		if string(got.Data) != strconv.Itoa(i) || got.Header.Get("Nats-Msg-Id") != msgs[i].ID.String() {
			t.Fatalf("message %d is %q with %v", i, got.Data, got.Header)
		}
	}
}

func TestALargeBodyIsCutToFit(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	most := int(s.JS.Conn().MaxPayload())
	fits := most - len("NATS/1.0\r\nNats-Msg-Id: "+uuid.Nil.String()+"\r\n\r\n")
	body := bytes.Repeat([]byte("0123456789"), most/5)
	msgs := s.messages(3, "")
	msgs[0].Body, msgs[1].Body, msgs[2].Body = body[:fits], body[:fits+1], body
	must.NoError(t, errors.Join(s.publish(msgs...)...))

	for i, got := range s.Messages(t, s.stream()) {
		want := []string{"", strconv.Itoa(fits + 1), strconv.Itoa(len(body))}[i]
		if mark := got.Header.Get("Semel-Truncated"); mark != want || !bytes.HasPrefix(body, got.Data) || len(got.Data) < fits-30 {
			t.Errorf("message %d has %d bytes and is marked %q, want all that fits and %q", i, len(got.Data), mark, want)
		}
	}
	s.expectStored(3)
}

func TestAHeaderValueStaysOneLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	m := s.messages(1, "")[0]
	m.Header = map[string]string{"Reason": "é\r\nExtra: b\x00\x1b\xff."}
	must.NoError(t, errors.Join(s.publish(m)...))
	got := s.Messages(t, s.stream())[0].Header
	if len(got) != 2 || got.Get("Reason") != "é  Extra: b  \ufffd." {
		t.Errorf("the header is %q", got)
	}
}

func TestEachMessageGetsItsOwnResult(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	// With a listener, the server does not say that no stream is there.
	silent, err := s.JS.Conn().SubscribeSync("silent." + s.Namespace)
	must.NoError(t, err)
	msgs := s.messages(7, "")
	msgs[1].Subject = "nowhere." + s.Namespace
	msgs[2].Subject = silent.Subject
	msgs[3].Subject += strings.Repeat("a", 5000)
	msgs[4].Header = map[string]string{jetstream.ExpectedStreamHeader: "OTHER"}
	msgs[5].Header = map[string]string{"Large": strings.Repeat("a", 2<<20)}

	for i, err := range s.publish(msgs...) {
		want := []string{"", "no stream takes", "no answer", "longer than", "expected stream", "header alone", ""}[i]
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("message %d: got %v, want %q", i, err, want)
		}
	}
	s.expectStored(2)
}
