package stack

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"devstack/internal/profile"
	"devstack/internal/secret"
	"devstack/internal/state"
)

func TestChoosePorts(t *testing.T) {
	const block = firstHostPort + 7*blockSize
	onlyOneBlockFree := func(port int) error {
		switch {
		case port == 53:
			return fs.ErrPermission
		case port >= firstHostPort && (port < block || port >= block+blockSize):
			return errors.New("busy")
		}
		return nil
	}
	named := profile.Profile{Etcd: profile.Etcd{HostPort: 2379}, DNS: profile.DNS{HostPort: 53}}
	got, err := choosePorts(named, firstHostPort, onlyOneBlockFree)
	if err != nil || got.APIServer != block || got.Etcd.Host != 2379 || got.DNS.Host != 53 || got.KCP.Host != block+3 {
		t.Errorf("got %+v, %v", got, err)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(got.onHost()))); len(distinct) != blockSize {
		t.Errorf("the host ports are %v", got.onHost())
	}

	named.KCP.HostPort = block + 9
	if got, err := choosePorts(named, 0, onlyOneBlockFree); err == nil {
		t.Errorf("a named port is also a spare: %+v", got)
	}
	if got, err := choosePorts(profile.Profile{}, block, func(int) error { return nil }); err != nil || got.APIServer != block {
		t.Errorf("the preferred block was passed over: %+v, %v", got, err)
	}
}

func TestAStoppedStackKeepsItsPorts(t *testing.T) {
	host := NewHost(Settings{Home: state.Home(t.TempDir())}, "test", nil, new(secret.Mask))
	stacks := host.named([]string{"new", "stopped"})
	if err := stacks[1].save(&record{ID: "a", Cluster: clusterRecord{Ports: portsIn(firstHostPort)}}); err != nil {
		t.Fatal(err)
	}
	inUse, err := stacks[0].portCheck(t.Context(), nil, false)
	if err != nil {
		t.Fatal(err)
	}
	_, err = choosePorts(profile.Profile{Etcd: profile.Etcd{HostPort: firstHostPort + 5}}, 0, inUse)
	if _, refused := errors.AsType[Refusal](err); !refused || !strings.Contains(err.Error(), "by stack stopped") {
		t.Errorf("got %v", err)
	}
}

func exposing(replicas int, expose map[string]profile.Expose) profile.Profile {
	return profile.Profile{Workloads: map[string]profile.Workload{"app": {Headless: &profile.Headless{Replicas: replicas}, Expose: expose}}}
}

func TestANewClusterHasPortsForAllThatIsExposed(t *testing.T) {
	for count := range profile.MaxExposures + 1 {
		p := exposing(count, map[string]profile.Expose{"ALL": {PerReplica: true, HostPort: 8000}})
		chosen, err := choosePorts(p, 0, func(int) error { return nil })
		assigned, lacking := chosen.assign(p, nil)
		if err != nil || lacking != nil || len(chosen.Spare) < count+sparesLeft || count > 0 && assigned["ALL"][count-1].Host != 8000+count-1 {
			t.Fatalf("%d ports: %+v, %v, %v", count, chosen, lacking, err)
		}
		nodePorts := map[int]bool{30000: true, 30080: true}
		for _, mapping := range chosen.mappings()[1:] {
			if nodePorts[mapping.Node] || mapping.Node < 30000 || mapping.Node > 30085 {
				t.Fatalf("%d ports: node port %d is repeated, popular, or one that Kubernetes gives out early", count, mapping.Node)
			}
			nodePorts[mapping.Node] = true
		}
	}
}

func TestAVariableKeepsItsPorts(t *testing.T) {
	block := portsIn(firstHostPort)
	before, _ := block.assign(exposing(2, map[string]profile.Expose{"GOES": {}, "STAYS": {PerReplica: true}}), nil)
	after, lacking := block.assign(exposing(3, map[string]profile.Expose{"A": {}, "B": {}, "STAYS": {PerReplica: true}}), before)
	all := slices.Concat(after["A"], after["B"], after["STAYS"])
	if !reflect.DeepEqual(after["STAYS"][:2], before["STAYS"]) || lacking != nil || len(slices.Compact(all)) != 5 {
		t.Errorf("the ports were %v, and are %v", before, after)
	}
}
