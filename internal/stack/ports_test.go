package stack

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"devstack/internal/profile"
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
	host := NewHost(state.Home(t.TempDir()), nil)
	stacks := host.named([]string{"new", "stopped"})
	if err := stacks[1].save(&record{Cluster: clusterRecord{Ports: blockAt(firstHostPort)}}); err != nil {
		t.Fatal(err)
	}
	inUse, err := stacks[0].portCheck(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = choosePorts(profile.Profile{Etcd: profile.Etcd{HostPort: firstHostPort + 5}}, 0, inUse)
	if _, refused := errors.AsType[Refusal](err); !refused || !strings.Contains(err.Error(), "by stack stopped") {
		t.Errorf("got %v", err)
	}
}
