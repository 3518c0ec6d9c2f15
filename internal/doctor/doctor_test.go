package doctor

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func healthy() Facts {
	kindNetwork := netip.MustParsePrefix("172.18.0.0/16")
	return Facts{
		Engine: "docker", Controllers: []string{"cpu", "memory", "pids"},
		EngineVersion: "26.1.5", EngineOS: "linux", CgroupVersion: "2", MemoryBytes: 8192 * mib, KindSubnets: []netip.Prefix{kindNetwork},
		Machine: Machine{
			InotifyInstances: 160, InotifyWatches: 65536, FreeMemoryBytes: 4096 * mib, FreeDiskBytes: 20480 * mib, DiskKnown: true,
			Networks: []Network{{"br-0a1b", kindNetwork}, {"eth0", netip.MustParsePrefix("192.168.1.0/24")}},
		},
		Nodes: 4, ComponentBytes: 400 * mib, Ranges: []Network{{"cluster.serviceSubnet", netip.MustParsePrefix("10.96.0.0/16")}},
		Getenv: func(string) string { return "" },
	}
}

func trouble(f Facts) []Finding {
	return slices.DeleteFunc(Examine(f), func(finding Finding) bool { return finding.Level == OK })
}

func TestWhatCannotBeKnownIsNoFault(t *testing.T) {
	elsewhere := healthy()
	elsewhere.Machine, elsewhere.EngineVersion, elsewhere.CgroupVersion = Machine{}, "dev", ""
	for _, facts := range []Facts{healthy(), elsewhere} {
		if found := trouble(facts); len(found) > 0 {
			t.Errorf("found %v", found)
		}
	}
}

func TestEachFaultIsFoundAloneWithItsFix(t *testing.T) {
	proxy := func(value string) func(*Facts) {
		return func(f *Facts) {
			f.Getenv = func(name string) string { return map[string]string{"https_proxy": value}[name] }
		}
	}
	for _, c := range []struct {
		check  string
		level  Level
		phrase string
		stage  func(*Facts)
	}{
		{"engine", Failure, "20.10", func(f *Facts) { f.EngineVersion = "19.03.15" }},
		{"engine", Failure, "Linux containers", func(f *Facts) { f.EngineOS = "windows" }},
		{"permissions", Failure, "DEVSTACK_HOME", func(f *Facts) { f.HomeFault = errors.New("read-only file system") }},
		{"cgroups", Failure, "unified_cgroup_hierarchy", func(f *Facts) { f.CgroupVersion, f.Rootless = "1", true }},
		{"inotify", Warning, "max_user_instances=512", func(f *Facts) { f.RunningNodes = 1 }},
		{"inotify", Warning, "max_user_watches=524288", func(f *Facts) { f.InotifyWatches = 8192 }},
		{"memory", Warning, "fewer workers", func(f *Facts) { f.FreeMemoryBytes = 1500 * mib }},
		{"memory", Warning, "virtual machine", func(f *Facts) { f.FreeMemoryBytes, f.MemoryBytes = 0, 1024*mib }},
		{"disk", Warning, "prune", func(f *Facts) { f.FreeDiskBytes = 4096 * mib }},
		{"disk", Failure, "prune", func(f *Facts) { f.FreeDiskBytes = 0 }},
		{"ports", Failure, "free it", func(f *Facts) { f.PortFault = errors.New("port 2379 is taken; free it") }},
		{"subnets", Failure, "cluster.serviceSubnet", func(f *Facts) { f.Ranges[0].Subnet = netip.MustParsePrefix("172.16.0.0/12") }},
		{"subnets", Warning, "cluster.serviceSubnet", func(f *Facts) { f.Ranges[0].Subnet = netip.MustParsePrefix("172.18.200.0/24") }},
		{"subnets", Warning, "cluster.serviceSubnet", func(f *Facts) { f.Networks[1].Subnet = netip.MustParsePrefix("10.0.0.0/8") }},
		{"subnets", Warning, "docker network rm kind", func(f *Facts) { f.Networks[1].Subnet = netip.MustParsePrefix("172.18.5.0/24") }},
		{"proxy", Warning, "https_proxy", proxy("http://me:secret@127.0.0.1:3128")},
		{"proxy", Warning, "https_proxy", proxy("localhost:3128")},
		{"proxy", Warning, "https_proxy", proxy("socks5://[::1]:1080")},
	} {
		facts := healthy()
		c.stage(&facts)
		found := trouble(facts)
		if len(found) != 1 || found[0].Check != c.check || found[0].Level != c.level || !strings.Contains(found[0].Fix, c.phrase) || strings.Contains(found[0].String(), "secret") {
			t.Errorf("want a %s of %s with %q, got %v", c.level, c.check, c.phrase, found)
		}
	}
}

func TestWhatARootlessEngineLacks(t *testing.T) {
	f := healthy()
	f.Engine, f.EngineVersion, f.Rootless, f.Controllers = "podman", "5.2.0", true, []string{"cpu", "io", "memory", "pids"}
	if found := trouble(f); len(found) > 0 {
		t.Errorf("found %v", found)
	}
	f.Controllers, f.MissingModules = []string{"memory", "pids"}, []string{"iptable_nat"}
	found := trouble(f)
	if len(found) != 2 || found[0].Level != Failure || !strings.HasSuffix(found[0].Message, " cpu") ||
		!strings.Contains(found[0].Fix, "Delegate=yes") || !strings.Contains(found[1].Fix, "modprobe -a iptable_nat") {
		t.Errorf("found %v", found)
	}
}

func TestWhichEnginesAreOnThisMachine(t *testing.T) {
	for endpoint, want := range map[string]string{
		"": "", "unix:///run/docker.sock": "", "npipe:////./pipe/docker_engine": "", "tcp://127.0.0.1:2375": "", "ssh://core@127.0.0.1:5022/run/podman.sock": "",
		"tcp://192.0.2.1:2376": "192.0.2.1", "ssh://me@[2001:db8::1]": "2001:db8::1",
	} {
		if got := Elsewhere(t.Context(), endpoint); got != want {
			t.Errorf("%s: got %q, want %q", endpoint, got, want)
		}
	}
}

func TestAnExistingCluster(t *testing.T) {
	for want, facts := range map[string]Cluster{
		"": {Admin: true},
		"cluster: no answer; twice. Fix: See that kubectl works":  {Fault: errors.New("no answer; twice\nSee that kubectl works")},
		"profile: it has these: a b. Fix: Give them another name": {Admin: true, Refusal: errors.New("it has these:\n  a\n  b\nGive them another name")},
		"profile: it is taken. Fix: choose another":               {Admin: true, Refusal: errors.New("it is taken; choose another")},
		"permissions: you are not an admin":                       {},
		"permissions: the stacks' files cannot be stored":         {Admin: true, HomeFault: errors.New("read-only")},
	} {
		faults := slices.DeleteFunc(ExamineCluster(facts), func(f Finding) bool { return f.Level == OK })
		if len(faults) != min(len(want), 1) || len(faults) == 1 && !strings.HasPrefix(faults[0].String(), want) {
			t.Errorf("got %v, want %q", faults, want)
		}
	}
}
