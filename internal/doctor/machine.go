package doctor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
)

// Machine has the facts that only the engine's own machine knows.
type Machine struct {
	InotifyInstances, InotifyWatches int64
	FreeMemoryBytes, FreeDiskBytes   int64
	DiskKnown                        bool
	// MissingModules are those for NAT that the kernel has not loaded.
	MissingModules []string
	// Networks are those of this machine's interfaces, wherever the engine runs.
	Networks []Network
}

// ThisMachine leaves out what would be about another machine than the engine's.
func ThisMachine(engineHostname, engineRoot string) Machine {
	m := Machine{Networks: networks()}
	if own, _ := os.Hostname(); runtime.GOOS != "linux" || own != engineHostname {
		return m
	}
	m.InotifyInstances = numberIn("/proc/sys/fs/inotify/max_user_instances", "")
	m.InotifyWatches = numberIn("/proc/sys/fs/inotify/max_user_watches", "")
	m.FreeMemoryBytes = numberIn("/proc/meminfo", "MemAvailable:") * 1024
	m.FreeDiskBytes, m.DiskKnown = freeDisk(engineRoot)
	for _, module := range []string{"ip_tables", "iptable_nat", "ip6_tables", "ip6table_nat"} {
		if _, err := os.Stat("/sys/module/" + module); err != nil {
			m.MissingModules = append(m.MissingModules, module)
		}
	}
	return m
}

// numberIn returns the number after a label in a file, or zero.
func numberIn(path, label string) (number int64) {
	content, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(content), label)
	_, _ = fmt.Sscan(rest, &number)
	return number
}

func networks() (all []Network) {
	interfaces, _ := net.Interfaces() // without them there is nothing to compare
	for _, device := range interfaces {
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			if subnet, err := netip.ParsePrefix(address.String()); err == nil && subnet.Addr().IsGlobalUnicast() {
				all = append(all, Network{device.Name, subnet.Masked()})
			}
		}
	}
	return all
}

// BesideTheEngine runs a job where a stack's ports are.
const BesideTheEngine = `docker run --rm --network host -v /var/run/docker.sock:/var/run/docker.sock -v "$PWD:$PWD" -w "$PWD" IMAGE devstack run -- CMD`

// Elsewhere returns the host in an engine's URL if that is known not to be this machine.
func Elsewhere(ctx context.Context, endpoint string) string {
	address, err := url.Parse(endpoint)
	if err != nil || !slices.Contains([]string{"tcp", "ssh", "http", "https"}, address.Scheme) || address.Hostname() == "" {
		return ""
	}
	own, _ := net.InterfaceAddrs() // then loopback is all that counts
	// A name that only ssh knows is another machine's too.
	found, _ := net.DefaultResolver.LookupIP(ctx, "ip", address.Hostname())
	for _, ip := range found {
		if ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") }) {
			return ""
		}
	}
	return address.Hostname()
}
