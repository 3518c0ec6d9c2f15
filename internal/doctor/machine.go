package doctor

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
)

// Machine has the facts that only the engine's own machine knows.
type Machine struct {
	InotifyInstances, InotifyWatches int64
	FreeMemoryBytes, FreeDiskBytes   int64
	DiskKnown                        bool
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
