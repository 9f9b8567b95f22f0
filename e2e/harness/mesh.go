package harness

import "strings"

// Mesh is a set of production regions that reach each other only through relays.
//
// Every broker advertises a listener for each other region, whose address is on
// the relay from that region. Clients name no listener, and connect directly.
type Mesh struct {
	Clusters []*Cluster // in the order named

	relays map[[2]string]*Relay // by the names of the region that dials and the one that answers
}

// StartMesh starts the named regions, all of one layout, registers each with
// the others and creates Tenant and Namespace in each.
func StartMesh(t T, layout Layout, names ...string) *Mesh {
	t.Helper()
	m := &Mesh{relays: map[[2]string]*Relay{}}
	// Relays come first so that they go last: regions stop with their links up.
	for _, from := range names {
		for _, to := range names {
			if from != to {
				m.relays[[2]string{from, to}] = NewRelay(t)
			}
		}
	}
	peers := map[string][]peerRecord{} // by the region that holds the records
	for _, name := range names {
		c := newCluster(t, name, layout)
		for _, from := range names {
			if from != name {
				peers[from] = append(peers[from], c.advertise("from-"+from, m.relays[[2]string{from, name}]))
			}
		}
		c.Launch()
		m.Clusters = append(m.Clusters, c)
	}
	for _, c := range m.Clusters {
		c.WaitReady()
		c.register(peers[c.Name])
	}
	for _, c := range m.Clusters {
		c.furnish(names)
	}
	for _, c := range m.Clusters {
		c.waitSettled()
	}
	return m
}

// advertise gives every broker a listener behind relay, and returns the record
// by which a peer uses them.
func (c *Cluster) advertise(listener string, relay *Relay) peerRecord {
	const key = "advertisedListeners"
	var brokers, webs []string
	for _, b := range c.Brokers {
		if b.Settings[key] == "" {
			b.Settings[key] = "direct:" + b.BrokerURL() // the first is for those who name none
		}
		address := relay.Forward(b.BrokerAddr())
		b.Settings[key] += "," + listener + ":pulsar://" + address
		brokers, webs = append(brokers, address), append(webs, relay.Forward(b.WebAddr()))
	}
	return peerRecord{
		name:      c.Name,
		WebURL:    "http://" + strings.Join(webs, ","),
		BrokerURL: "pulsar://" + strings.Join(brokers, ","),
		Listener:  listener,
	}
}

// Relay returns the relay of the connections that from's brokers open to to's.
func (m *Mesh) Relay(from, to *Cluster) *Relay { return m.relays[[2]string{from.Name, to.Name}] }
