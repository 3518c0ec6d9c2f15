package stack

import (
	"fmt"
	"slices"

	"devstack/internal/component"
	"devstack/internal/profile"
)

// assign gives a spare port to each that the profile exposes, by variable. A variable keeps the ports that it had.
// What a running cluster cannot give is returned in words.
func (p ports) assign(by profile.Profile, before map[string][]component.Port) (assigned map[string][]component.Port, lacking []string) {
	exposures, free := by.Exposures(), slices.Clone(p.Spare)
	given := make([]component.Port, len(exposures))
	// fill gives each exposure that has none the first free port that fits.
	fill := func(fits func(profile.Exposure, component.Port) bool) {
		for i, e := range exposures {
			j := slices.IndexFunc(free, func(port component.Port) bool { return fits(e, port) })
			if given[i] == (component.Port{}) && j >= 0 {
				given[i] = free[j]
				free = slices.Delete(free, j, j+1)
			}
		}
	}
	fill(func(e profile.Exposure, port component.Port) bool { return e.HostPort == port.Host })
	fill(func(e profile.Exposure, port component.Port) bool {
		return e.HostPort == 0 && e.Replica < len(before[e.Variable]) && before[e.Variable][e.Replica] == port
	})
	fill(func(e profile.Exposure, _ component.Port) bool { return e.HostPort == 0 })

	assigned = map[string][]component.Port{}
	for i, e := range exposures {
		assigned[e.Variable] = append(assigned[e.Variable], given[i])
		switch {
		case given[i] != (component.Port{}):
		case e.HostPort != 0:
			lacking = append(lacking, fmt.Sprintf("%s.hostPort needs port %d, which the cluster does not have", e.Field(), e.HostPort))
		default:
			lacking = append(lacking, fmt.Sprintf("the cluster has %d ports for expose, and the profile needs %d", len(p.Spare), len(exposures)))
		}
	}
	return assigned, slices.Compact(lacking)
}
