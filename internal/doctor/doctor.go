// Package doctor judges whether a machine can run a stack, and says how to repair it.
package doctor

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Level says how much a finding matters.
type Level string

// The levels. A failure is certain to keep a new cluster from working, and a warning may.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func (f Finding) String() string {
	if f.Fix == "" {
		return f.Check + ": " + f.Message
	}
	return f.Check + ": " + f.Message + ". Fix: " + f.Fix
}

// Facts are about the engine, its machine and the stack that is wanted. A number that cannot be known is zero.
type Facts struct {
	// Engine is its command.
	Engine, EngineVersion, EngineOS, CgroupVersion string
	// EngineElsewhere is the name of its machine, if that is another.
	EngineElsewhere string
	// Controllers are those of the cgroups that containers get.
	Controllers []string
	Rootless    bool
	MemoryBytes int64
	// KindSubnets are those of the nodes' network.
	KindSubnets []netip.Prefix
	Machine

	// Nodes counts the stack's that are yet to run, and RunningNodes those of all clusters.
	Nodes, RunningNodes int
	// ComponentBytes is the memory that the stack needs beyond that of its nodes.
	ComponentBytes int64
	// Ranges are the stack's, by the field that sets each.
	Ranges []Network
	// PortFault says why the stack cannot have its ports, with the fix.
	PortFault error
	// HomeFault says why the stack's files cannot be written.
	HomeFault error
	Getenv    func(string) string
}

// Network is a range of addresses, and what has it.
type Network struct {
	Name   string
	Subnet netip.Prefix
}

const (
	mib = 1 << 20
	// What a stack uses when idle, rounded up.
	firstNodeBytes, workerBytes = 700 * mib, 250 * mib
	// For the node image's /var, the images loaded, and etcd's log.
	nodeDiskBytes = 2048 * mib
	// Below this, etcd cannot even lay out its log.
	leastDiskBytes = 256 * mib
	// What each node takes, with room for its pods. The limits are per user, and all nodes run as one.
	nodeInstances, nodeWatches = 32, 8192
)

// Unreachable is the finding for an engine that does not answer. Its error has the fix on the lines after the first.
func Unreachable(err error) Finding {
	message, fix, _ := strings.Cut(err.Error(), "\n")
	check := "engine"
	if strings.Contains(strings.ToLower(message), "permission denied") {
		check = "permissions"
	}
	return Finding{check, Failure, message, strings.ReplaceAll(fix, "\n", " ")}
}

// failure is for an error that ends with its fix, on a line of its own or after a semicolon.
func failure(check string, err error) Finding {
	text := err.Error()
	cut := strings.LastIndex(text, "\n")
	if cut < 0 {
		cut = strings.LastIndex(text, "; ")
	}
	if cut < 0 {
		return Finding{check, Failure, text, "fix that, and try again"}
	}
	return Finding{check, Failure, strings.Join(strings.Fields(text[:cut]), " "), strings.TrimSpace(text[cut+1:])}
}

// Examine returns at least one finding for each check.
func Examine(f Facts) []Finding {
	return slices.Concat([]Finding{f.engine(), f.permissions(), f.cgroups(), f.inotify(), f.memory(), f.disk(), f.ports()}, f.rootless(), f.subnets(), []Finding{f.proxy()})
}

func (f Facts) engine() Finding {
	var major, minor int
	_, err := fmt.Sscanf(f.EngineVersion, "%d.%d", &major, &minor)
	switch {
	case f.EngineElsewhere != "":
		return Finding{"engine", Failure, "it runs on " + f.EngineElsewhere + ", and a stack's ports open on that machine's loopback alone, since etcd has no password",
			"run devstack on that machine; with Docker-in-Docker, run the job there: " + BesideTheEngine}
	case f.EngineOS != "" && f.EngineOS != "linux":
		return Finding{"engine", Failure, "it runs " + f.EngineOS + " containers", "switch Docker to Linux containers"}
	case err == nil && f.Engine == "podman" && major < 4:
		return Finding{"engine", Failure, "Podman " + f.EngineVersion + " is too old for the nodes' network", "upgrade to Podman 4 or later"}
	case err == nil && f.Engine != "podman" && major > 16 && major*100+minor < 2010:
		return Finding{"engine", Failure, "Docker " + f.EngineVersion + " lacks the private cgroup namespaces that kind needs", "upgrade to Docker 20.10 or later"}
	}
	return Finding{"engine", OK, f.Engine + " version " + f.EngineVersion, ""}
}

func unwritableHome(fault error) Finding {
	return Finding{"permissions", Failure, "the stacks' files cannot be stored: " + fault.Error(), "set DEVSTACK_HOME to a folder of your own"}
}

func (f Facts) permissions() Finding {
	if f.HomeFault != nil {
		return unwritableHome(f.HomeFault)
	}
	return Finding{"permissions", OK, "you may use the engine, and write the stacks' files", ""}
}

func (f Facts) cgroups() Finding {
	switch {
	case f.CgroupVersion == "1" && f.Rootless:
		return Finding{"cgroups", Failure, "a rootless engine can run kind on cgroup v2 only", "boot with systemd.unified_cgroup_hierarchy=1, or use an engine that runs as root"}
	case f.CgroupVersion == "1":
		return Finding{"cgroups", OK, "v1, which Kubernetes has deprecated and devstack tells the kubelet to accept", ""}
	case f.CgroupVersion == "":
		return Finding{"cgroups", OK, "the engine does not say which version", ""}
	}
	return Finding{"cgroups", OK, "v" + f.CgroupVersion, ""}
}

func (f Facts) inotify() Finding {
	if f.InotifyInstances == 0 {
		return Finding{"inotify", OK, "not checked: the engine is not on this kernel", ""}
	}
	nodes := int64(f.Nodes + f.RunningNodes)
	limits := fmt.Sprintf("%d instances and %d watches (nodes: %d)", f.InotifyInstances, f.InotifyWatches, nodes)
	// At equality nothing is left for the machine's own programs.
	if f.InotifyInstances <= nodes*nodeInstances || f.InotifyWatches <= nodes*nodeWatches {
		return Finding{"inotify", Warning, "there are only " + limits + `, so pods may fail with "too many open files"`,
			fmt.Sprintf("sudo sysctl fs.inotify.max_user_instances=%d fs.inotify.max_user_watches=%d",
				max(512, 2*nodes*nodeInstances, f.InotifyInstances), max(524288, f.InotifyWatches))}
	}
	return Finding{"inotify", OK, limits, ""}
}

func size(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1024*mib)) }

func (f Facts) memory() Finding {
	const fix = "remove stacks that `devstack list` shows, use fewer workers, or give the engine's virtual machine more memory"
	var need int64
	if f.Nodes > 0 {
		need = firstNodeBytes + int64(f.Nodes-1)*workerBytes + f.ComponentBytes
	}
	free := f.FreeMemoryBytes
	if free == 0 {
		free = max(f.MemoryBytes-int64(f.RunningNodes)*workerBytes, 0)
	}
	words := fmt.Sprintf("about %s of %s is free", size(free), size(f.MemoryBytes))
	if need > 0 {
		words += ", and the stack needs " + size(need)
	}
	// Only a warning, since the machine may swap.
	if f.MemoryBytes > 0 && free < need {
		return Finding{"memory", Warning, words, fix}
	}
	return Finding{"memory", OK, words, ""}
}

func (f Facts) disk() Finding {
	fix := "make room, as with `" + f.Engine + " system prune`"
	words := size(f.FreeDiskBytes) + " is free for the engine"
	switch need := int64(max(f.Nodes, 1)) * nodeDiskBytes; {
	case !f.DiskKnown:
		return Finding{"disk", OK, "not checked: the engine's folder cannot be seen from here", ""}
	case f.FreeDiskBytes < leastDiskBytes:
		return Finding{"disk", Failure, "only " + words, fix}
	case f.FreeDiskBytes < need:
		return Finding{"disk", Warning, "only " + words + ", and the stack may take " + size(need), fix}
	}
	return Finding{"disk", OK, words, ""}
}

func (f Facts) ports() Finding {
	if f.PortFault == nil {
		return Finding{"ports", OK, "the stack can have its ports", ""}
	}
	return failure("ports", f.PortFault)
}

func (f Facts) subnets() (findings []Finding) {
	for _, own := range f.Ranges {
		fix := "set " + own.Name + " to another range"
		if i := slices.IndexFunc(f.KindSubnets, own.Subnet.Overlaps); i >= 0 {
			// A range that merely lies in a wide network can work, until a node gets an address in it.
			level := Warning
			if own.Subnet.Contains(f.KindSubnets[i].Addr()) {
				level = Failure
			}
			findings = append(findings, Finding{"subnets", level, fmt.Sprintf("%s overlaps %s, the network of kind's nodes", own.Subnet, f.KindSubnets[i]), fix})
		} else if other, found := f.overlapping(own.Subnet); found {
			findings = append(findings, Finding{"subnets", Warning,
				fmt.Sprintf("%s overlaps %s on this machine's %s, whose hosts the pods may not reach", own.Subnet, other.Subnet, other.Name), fix})
		}
	}
	for _, subnet := range f.KindSubnets {
		if other, found := f.overlapping(subnet); found {
			findings = append(findings, Finding{"subnets", Warning,
				fmt.Sprintf("%s, the network of kind's nodes, overlaps %s on this machine's %s", subnet, other.Subnet, other.Name),
				fmt.Sprintf("with no kind cluster left, run `%s network rm kind` and `%[1]s network create kind --subnet RANGE`", f.Engine)})
		}
	}
	if len(findings) == 0 {
		return []Finding{{"subnets", OK, "the stack's ranges overlap no other", ""}}
	}
	return findings
}

var podmanBridge = regexp.MustCompile(`^(cni-)?podman\d+$`)

// overlapping passes over the interface of kind's own network.
func (f Facts) overlapping(subnet netip.Prefix) (Network, bool) {
	for _, other := range f.Networks {
		bridge := (strings.HasPrefix(other.Name, "br-") || podmanBridge.MatchString(other.Name)) && slices.Contains(f.KindSubnets, other.Subnet)
		if !bridge && other.Subnet.Overlaps(subnet) {
			return other, true
		}
	}
	return Network{}, false
}

// proxy never shows the variable's value, which may have a password.
func (f Facts) proxy() Finding {
	for _, variable := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		value := f.Getenv(variable)
		if !strings.Contains(value, "://") {
			value = "http://" + value
		}
		address, err := url.Parse(value)
		if err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
			return Finding{"proxy", Warning, variable + " is on loopback, which in a node is the node itself, so the nodes cannot pull images (devstack loads the workloads' for them)",
				"let the proxy listen on an address that containers reach, and name that; or unset " + variable + " for devstack"}
		}
	}
	return Finding{"proxy", OK, "none is on loopback", ""}
}
