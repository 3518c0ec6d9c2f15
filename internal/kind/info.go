package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The engine's network for all of kind's clusters.
const networkName = "kind"

// Info is what the engine says of itself and of the machine that it runs on.
type Info struct {
	Version, OS   string
	CgroupVersion string
	// Hostname tells an engine on this machine from one in a virtual machine, or far away.
	Hostname    string
	Rootless    bool
	CPUs        int
	MemoryBytes int64
	RootDir     string
	// Subnets are those of kind's network, if that exists yet.
	Subnets []netip.Prefix
}

// Info contacts the engine.
func (e Engine) Info(ctx context.Context) (Info, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no answer in %s", answerTimeout))
	defer cancel()
	var raw struct {
		ServerVersion, OSType, CgroupVersion, Name, DockerRootDir string
		SecurityOptions, ServerErrors                             []string
		NCPU                                                      int
		MemTotal                                                  int64
	}
	output, err := e.output(ctx, "info", "--format", "{{json .}}")
	if err == nil {
		err = json.Unmarshal(output, &raw)
	}
	if err == nil && len(raw.ServerErrors) > 0 {
		// Some clients exit 0 with no engine.
		err = &commandError{verb: "info", stderr: raw.ServerErrors[0], cause: errors.New(raw.ServerErrors[0])}
	}
	if err != nil {
		return Info{}, unreachable(err)
	}
	info := Info{
		Version: raw.ServerVersion, OS: raw.OSType, CgroupVersion: raw.CgroupVersion, Hostname: raw.Name,
		Rootless: slices.Contains(raw.SecurityOptions, "name=rootless"), CPUs: raw.NCPU, MemoryBytes: raw.MemTotal, RootDir: raw.DockerRootDir,
	}
	subnets, _ := e.output(ctx, "network", "inspect", "--format", "{{range .IPAM.Config}}{{.Subnet}} {{end}}", networkName) // kind makes it
	for text := range strings.FieldsSeq(string(subnets)) {
		if subnet, err := netip.ParsePrefix(text); err == nil {
			info.Subnets = append(info.Subnets, subnet)
		}
	}
	return info, nil
}

// Now reads a running cluster's clock, which in a virtual machine may be far from the host's. It is zero if it cannot.
func (e Engine) Now(ctx context.Context, cluster string) (now time.Time) {
	output, _ := e.output(ctx, "exec", NodeNames(cluster, 0)[0], "date", "+%s")
	if seconds, err := strconv.ParseInt(string(output), 10, 64); err == nil {
		return time.Unix(seconds, 0).UTC()
	}
	return now
}
