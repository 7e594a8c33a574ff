package witness_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/witness"
)

func TestMain(m *testing.M) { teststack.Main(m) }

func TestRewrittenCopiesAreReadInTheirOldPlaces(t *testing.T) {
	stack, ctx := teststack.Shared(t), t.Context()
	js, streams := stack.JetStream(t), consumer.Streams{Namespace: stack.Namespace}
	must.NoError(t, streams.Ensure(ctx, js))
	w := witness.New(js, streams)
	padding := strings.Repeat(".", 2*int(js.Conn().MaxPayload()))
	for _, body := range []string{"ada bob", "cy", "ada" + padding + "bob"} {
		must.NoError(t, w.Append(ctx, 1, []byte(body)))
	}
	must.Get(w.Begin(ctx, 2, witness.Fence{}))(t)
	must.Equal(t, "a copy after the fence", w.Append(ctx, 1, []byte("late ada")), witness.ErrSuperseded)
	must.NoError(t, w.Append(ctx, 2, []byte("bob")))

	read := func() (string, error) {
		state := must.Get(w.Look(ctx))(t)
		var bodies []string
		err := w.Read(ctx, must.Get(w.ReachBack(ctx, state, 1))(t), state.Last+1, 1, func(c witness.Copy) error {
			bodies = append(bodies, strings.Replace(string(c.Body), padding, "…", 1))
			return nil
		})
		return strings.Join(bodies, ", "), err
	}
	for _, round := range [][2]string{{"ada", "X bob, cy, X…bob, bob"}, {"bob", "X X, cy, X…X, X"}} {
		name := []byte(round[0])
		must.NoError(t, w.Run(ctx, &witness.Rewrite{Until: time.Now().Add(time.Minute), Change: func(bodies [][]byte) ([][]byte, error) {
			changed := make([][]byte, len(bodies))
			for i, body := range bodies {
				if bytes.Contains(body, name) {
					changed[i] = bytes.ReplaceAll(body, name, []byte("X"))
				}
			}
			return changed, nil
		}}))
		must.Equal(t, "the copies", must.Get(read())(t), round[1])
		for _, message := range stack.Messages(t, streams.Witness()) {
			must.Equal(t, "a message has "+round[0], bytes.Contains(message.Data, name), false)
		}
	}

	stream := must.Get(js.Stream(ctx, streams.Witness()))(t)
	must.NoError(t, stream.DeleteMsg(ctx, 6))
	if _, err := read(); err == nil || !strings.Contains(err.Error(), "message 6 is missing") {
		t.Errorf("a message that no erasure deleted: %v", err)
	}
}
