//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

var streams = consumer.Streams{Namespace: "semel"}

// A broker is a NATS cluster with each node in a process of its own.
type broker struct {
	turn
	nodes [devstack.ClusterNodes]node
	js    jetstream.JetStream
	// events are those read so far, and read is the last one's sequence in the present stream.
	events []audit.Event
	read   uint64
}

type node struct {
	devstack.NATSNode
	*child
}

func (s *stack) startNodes() (err error) {
	b := &s.broker
	b.turn = newTurn()
	var routes [devstack.ClusterNodes]int
	for i := range routes {
		routes[i], err = s.reservePort()
		if err != nil {
			return err
		}
	}
	for i := range b.nodes {
		n := &b.nodes[i]
		n.NATSNode = devstack.NATSNode{Number: i, Dir: s.group.Dir(), RoutePorts: routes}
		n.Port, err = s.reservePort()
		if err != nil {
			return err
		}
		if err := s.startNode(n); err != nil {
			return err
		}
	}
	conn, err := nats.Connect(b.url(), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(pollEvery),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})) // whatever is lost is asked for again
	if err != nil {
		return err
	}
	s.atClose(conn.Close)
	b.js, err = jetstream.New(conn)
	return err
}

func (s *stack) startNode(n *node) error {
	settings, err := json.Marshal(n.NATSNode)
	if err == nil {
		n.child, err = s.spawn("node", string(settings))
	}
	return err
}

func (b *broker) url() string {
	var urls []string
	for _, n := range b.nodes {
		urls = append(urls, n.URL())
	}
	return strings.Join(urls, ",")
}

// awaitFormed spares the executors a first request that goes unanswered for its whole timeout.
func (b *broker) awaitFormed(ctx context.Context) error {
	return retry(ctx, "the NATS cluster to form", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, tryFor/4)
		defer cancel()
		_, err := b.js.AccountInfo(ctx)
		return err
	})
}

// raftGroups is how many things have a leader that Semel depends on.
const raftGroups = 4

// cluster describes the stream of intents, the witness, the stream of events or the executors' consumer.
func (b *broker) cluster(ctx context.Context, group int) (*jetstream.ClusterInfo, error) {
	if group == raftGroups-1 {
		c, err := b.js.Consumer(ctx, streams.Intents(), "executors")
		if err != nil {
			return nil, err
		}
		return c.CachedInfo().Cluster, nil
	}
	stream, err := b.js.Stream(ctx, []string{streams.Intents(), streams.Witness(), streams.Events()}[group])
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo().Cluster, nil
}

// leader waits until a group is led, by a node other than lost.
func (b *broker) leader(ctx context.Context, group int, lost *node) (leader *node, err error) {
	err = retry(ctx, "a NATS leader", func(ctx context.Context) error {
		info, err := b.cluster(ctx, group)
		for i := range b.nodes {
			leader = &b.nodes[i]
			if info != nil && leader.Name() == info.Leader && leader != lost {
				return nil
			}
		}
		return errors.Join(errors.New("there is none"), err)
	})
	return leader, err
}

// awaitWhole waits until everything has three current copies, and so can lose one.
func (b *broker) awaitWhole(ctx context.Context) error {
	return retry(ctx, "three copies of each stream", func(ctx context.Context) error {
		for group := range raftGroups {
			info, err := b.cluster(ctx, group)
			if err != nil {
				return err
			}
			behind := func(p *jetstream.PeerInfo) bool { return !p.Current || p.Active > 2*time.Second }
			if info == nil || info.Leader == "" || len(info.Replicas) != len(b.nodes)-1 || slices.ContainsFunc(info.Replicas, behind) {
				described, _ := json.Marshal(info)
				return fmt.Errorf("one has %s", described)
			}
		}
		return nil
	})
}

// wipe deletes the intents, whatever waits there, the witness, and then the events. The executors make them again.
func (b *broker) wipe(ctx context.Context) error {
	if err := b.delete(ctx, streams.Intents()); err != nil {
		return err
	}
	if err := b.delete(ctx, streams.Witness()); err != nil {
		return err
	}
	if err := b.readAll(ctx); err != nil {
		return err
	}
	b.read = 0
	return b.delete(ctx, streams.Events())
}

// delete spares a stream that has been made again since a try whose answer was lost.
func (b *broker) delete(ctx context.Context, name string) error {
	var created time.Time
	return retry(ctx, "the end of "+name, func(ctx context.Context) error {
		stream, err := b.js.Stream(ctx, name)
		switch {
		case errors.Is(err, jetstream.ErrStreamNotFound) && !created.IsZero():
			return nil
		case err != nil:
			return err
		case created.IsZero():
			created = stream.CachedInfo().Created
		case !created.Equal(stream.CachedInfo().Created):
			return nil
		}
		return b.js.DeleteStream(ctx, name)
	})
}
