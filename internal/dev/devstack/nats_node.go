package devstack

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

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
