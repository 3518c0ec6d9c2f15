package stack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"devstack/internal/component"
	"devstack/internal/profile"
)

// UpRequest is what a user asks of up.
type UpRequest struct {
	// Input without profiles means those that the stack was last given.
	Input     profile.Input
	LookupEnv func(string) (string, bool)
	// NodeImage and KCPImage replace the built-in defaults, not an image that a profile names.
	NodeImage, KCPImage string
	// Recreate allows deleting the cluster for a new one.
	Recreate bool
	// Yes allows dropping profile files that the stack was made from.
	Yes bool
}

// resolve works out the profile that the request asks for. previous is nil for a new stack.
func (s Stack) resolve(request UpRequest, previous *record) (profile.Loaded, error) {
	input := request.Input
	switch {
	case len(input.Profiles) > 0:
	case previous == nil:
		input.Profiles = []string{"default"}
	case len(input.Set) == 0 && slices.ContainsFunc(previous.Given.Files, isGone):
		s.report.Notef("A profile file of stack %s is gone; using what it said last", s.name)
		return previous.Given, nil
	default:
		input = profile.Input{Profiles: previous.Given.Input.Profiles, Set: laterWins(previous.Given.Input.Set, input.Set)}
	}
	given, err := profile.Load(input, request.LookupEnv)
	if err != nil {
		return given, Refusal{err}
	}
	if kcp := &given.Profile.KCP; kcp.Enabled {
		kcp.Image = cmp.Or(kcp.Image, request.KCPImage, component.DefaultKCPImage)
	}
	return given, nil
}

func isGone(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// laterWins joins assignments, without those that a later one repeats, so that repeating an up stores nothing new.
func laterWins(earlier, later []string) []string {
	repeated := func(assignment string) bool { return slices.Contains(later, assignment) }
	return append(slices.DeleteFunc(slices.Clone(earlier), repeated), later...)
}

// checkSameProject keeps one project's up from undoing another's.
func (s Stack) checkSameProject(previous *record, given profile.Loaded) error {
	dropped := slices.DeleteFunc(slices.Clone(previous.Given.Files), func(file string) bool { return slices.Contains(given.Files, file) })
	if len(dropped) == 0 {
		return nil
	}
	return refuse("stack %s was made from %s, which this up would drop with all that it declares.\n"+
		"Use --name for a stack of your own, or --yes to go ahead", s.name, strings.Join(dropped, " and "))
}

// checkSameCluster refuses what kind can do only when it creates a cluster.
func (s Stack) checkSameCluster(have clusterRecord, p profile.Profile) error {
	var changes []string
	differs := func(field string, is, wanted any) {
		if is != wanted {
			changes = append(changes, fmt.Sprintf("  %s is %v, and the profile needs %v", field, is, wanted))
		}
	}
	differs("cluster.workers", have.Workers, p.Cluster.Workers)
	differs("cluster.image", have.Image, cmp.Or(p.Cluster.Image, have.Image))
	differs("cluster.serviceSubnet", have.ServiceSubnet, p.Cluster.ServiceSubnet)
	if len(changes) > 0 && !have.ServiceSubnet.Contains(p.Etcd.ClusterIP) {
		changes = append(changes, fmt.Sprintf("  etcd.clusterIP %s is outside the cluster's Service range %s", p.Etcd.ClusterIP, have.ServiceSubnet))
	}
	for _, n := range have.Ports.named(p) {
		differs(n.field, n.slot.Host, n.number)
	}
	if len(changes) == 0 {
		return nil
	}
	return refuse("stack %s needs a new cluster for this:\n%s\nAdd --recreate to delete the cluster, with everything in it, and make a new one",
		s.name, strings.Join(changes, "\n"))
}
