package devstack

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// ClusterNodes is the size of a [NATSCluster]: the least that can lose a node.
const ClusterNodes = 3

// A NATSCluster is JetStream on three embedded servers, numbered from 0, on
// loopback and with temporary streams. It is safe for concurrent use.
type NATSCluster struct {
	mu       sync.Mutex
	folder   *folder // nil after Stop
	nodes    [ClusterNodes]clusterNode
	releases []func()
}

type clusterNode struct {
	port, routePort int
	server          *server.Server // nil while it is stopped
}

// StartNATSCluster returns once every node has joined, so that streams can be made.
func StartNATSCluster(ctx context.Context) (_ *NATSCluster, err error) {
	c := &NATSCluster{}
	c.folder, err = temporaryFolder("", "nats")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	for i := range c.nodes {
		for _, port := range []*int{&c.nodes[i].port, &c.nodes[i].routePort} {
			var release func()
			*port, release, err = ReservePort()
			if err != nil {
				return nil, err
			}
			c.releases = append(c.releases, release)
		}
	}
	for i := range c.nodes {
		if err := c.StartNode(i); err != nil {
			return nil, err
		}
	}
	_, err = c.await(ctx, "the NATS cluster to form", func(s *server.Server) bool {
		return s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == ClusterNodes
	})
	return c, err
}

// URL lists every node, with commas between.
func (c *NATSCluster) URL() string {
	var urls []string
	for i := range c.nodes {
		urls = append(urls, "nats://"+loopback(c.nodes[i].port))
	}
	return strings.Join(urls, ",")
}

// StartNode starts a node on its own ports, with what it had stored. One that runs is restarted.
func (c *NATSCluster) StartNode(node int) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folder == nil {
		return errors.New("this NATS cluster has been stopped: start another")
	}
	n := &c.nodes[node]
	member := NATSNode{Number: node, Dir: c.folder.path, Port: n.port}
	for i := range c.nodes {
		member.RoutePorts[i] = c.nodes[i].routePort
	}
	n.shutDown()
	n.server, err = member.Start()
	return err
}

// StopNode shuts a node down, and keeps what it has stored. It may be called again.
func (c *NATSCluster) StopNode(node int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[node].shutDown()
}

// Leader waits until a running node leads the stream, and returns its number.
func (c *NATSCluster) Leader(ctx context.Context, stream string) (node int, err error) {
	return c.await(ctx, "a leader of "+stream, func(s *server.Server) bool {
		return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
	})
}

func (c *NATSCluster) await(ctx context.Context, what string, holds func(*server.Server) bool) (node int, err error) {
	err = poll(ctx, startTimeout, func() (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		node = slices.IndexFunc(c.nodes[:], func(n clusterNode) bool { return n.server != nil && holds(n.server) })
		return node >= 0, nil
	})
	if err != nil {
		return 0, fmt.Errorf("waiting for %s: %w", what, err)
	}
	return node, nil
}

// Stop ends every node, and removes the streams. It may be called again.
func (c *NATSCluster) Stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folder == nil {
		return nil
	}
	for i := range c.nodes {
		c.nodes[i].shutDown()
	}
	for _, release := range c.releases {
		release()
	}
	err := c.folder.close()
	c.folder = nil
	return err
}

func (n *clusterNode) shutDown() {
	shutDown(n.server)
	n.server = nil
}

// A NATSNode is one server of a cluster on loopback. The others may run in other processes.
type NATSNode struct {
	// Number is its place in RoutePorts.
	Number int
	// Dir holds a folder for each node.
	Dir        string
	Port       int
	RoutePorts [ClusterNodes]int
}

// Name is what the cluster calls the node.
func (n NATSNode) Name() string { return fmt.Sprintf("node%d", n.Number) }

// URL connects to the node.
func (n NATSNode) URL() string { return "nats://" + loopback(n.Port) }

// Start runs the node in this process, with what it had stored.
func (n NATSNode) Start() (s *server.Server, err error) {
	var routes []string
	for _, port := range n.RoutePorts {
		routes = append(routes, "nats://"+loopback(port))
	}
	err = whilePortIsTaken(func() (err error) {
		s, err = launch(&server.Options{
			ServerName: n.Name(), Port: n.Port, StoreDir: filepath.Join(n.Dir, n.Name()),
			Cluster: server.ClusterOpts{Name: "semel", Host: "127.0.0.1", Port: n.RoutePorts[n.Number]},
			Routes:  server.RoutesFromStr(strings.Join(routes, ",")),
		})
		return err
	})
	return s, err
}
