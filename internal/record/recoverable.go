package record

import "encoding/json"

// Whoever can write to a node can change the copy of the stack's files in it. So only what is listed here goes into
// that copy or comes back from it, and nothing listed may name a file or a program on the host.
var (
	// RecoverableFiles are those beside the record.
	RecoverableFiles = []string{BaselineFile, "kcp-keys.json", "seeds.json", SourcesFile, "webhook-keys.json"}
	recoverableState = []string{GenerationsKey, "commands", "corefile", "etcd", "kcp", "loadBalancer", "udpBlocked", "workloads"}
)

// Recoverable returns the part of the document that may pass through a node.
func (d Document) Recoverable() (Document, error) {
	given, err := d.Given.Recoverable()
	c := d.Cluster
	kept := Document{State: map[string]json.RawMessage{}, Data: Data{
		ID: d.ID, Phase: d.Phase, Run: d.Run, Given: given, Inventory: d.Inventory, Exposed: d.Exposed, Images: d.Images,
		BaselinePending: d.BaselinePending, Created: d.Created, Stopping: d.Stopping,
		Cluster: Cluster{
			Image: c.Image, Workers: c.Workers, ServiceSubnet: c.ServiceSubnet, Ports: c.Ports, Tuned: c.Tuned, InMemory: c.InMemory, EtcdImage: c.EtcdImage, Kind: c.Kind, CNI: c.CNI,
		},
	}}
	for _, key := range recoverableState {
		if content, saved := d.State[key]; saved {
			kept.State[key] = content
		}
	}
	return kept, err
}
