package harness

import (
	"encoding/json"
	"strings"
)

// newWay returns a record by which from reaches to at addresses that it has never had.
func (m *Mesh) newWay(from, to *Cluster) peerRecord {
	var brokers, webs []string
	relay := m.Relay(from, to)
	for _, b := range to.Brokers {
		brokers, webs = append(brokers, relay.Forward(b.BrokerAddr())), append(webs, relay.Forward(b.WebAddr()))
	}
	return peerRecord{
		name:      to.Name,
		WebURL:    "http://" + strings.Join(webs, ","),
		BrokerURL: "pulsar://" + strings.Join(brokers, ","),
		Listener:  "from-" + from.Name,
	}
}

// NewAddress returns the JSON of a cluster record by which from reaches to at
// new addresses, on the same relay.
func (m *Mesh) NewAddress(from, to *Cluster) string {
	record, err := json.Marshal(m.newWay(from, to))
	must(from.t, err, "encoding the record of %s", to.Name)
	return string(record)
}

// Wipe kills a region, starts it again with empty bookies and an empty Consul,
// and configures it as StartMesh did.
func (m *Mesh) Wipe(c *Cluster) {
	c.t.Helper()
	for _, n := range c.Nodes() {
		n.Kill()
	}
	for _, b := range c.Bookies {
		b.Wipe()
	}
	c.Consul.Wipe()
	c.Consul.Start()
	c.Launch()
	c.WaitReady()
	var peers []peerRecord
	for _, peer := range m.Clusters {
		if peer != c {
			peers = append(peers, m.newWay(c, peer))
		}
	}
	c.configure(peers, namesOf(m.Clusters))
}
