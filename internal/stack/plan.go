package stack

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"devstack/internal/component"
	"devstack/internal/kind"
	"devstack/internal/kube"
	"devstack/internal/profile"
	"devstack/internal/workload"
)

// Plan is what an up would do.
type Plan struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
	// Unchanged counts the objects and releases that would stay as they are.
	Unchanged int `json:"unchanged"`
}

// Step is one change.
type Step struct {
	Action string `json:"action"`
	What   string `json:"what"`
}

func (p *Plan) add(action kube.Change, what any) {
	p.Steps = append(p.Steps, Step{string(action), fmt.Sprint(what)})
}

// Plan says what Up would do, or why it would refuse, and changes nothing.
func (s Stack) Plan(ctx context.Context, request UpRequest) (Plan, error) {
	in, err := s.consider(ctx, request)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Name: s.name, Steps: []Step{}}
	switch {
	case !in.keep:
		err = s.planNewCluster(ctx, in, &plan)
	case len(in.cluster.Stopped()) > 0:
		plan.add("resume", "cluster "+s.name+", which must run before its objects can be compared")
	default:
		err = s.planChanges(ctx, in, &plan)
	}
	for i := range plan.Steps {
		plan.Steps[i].What = s.mask.Hide(plan.Steps[i].What)
	}
	return plan, err
}

func (s Stack) planNewCluster(ctx context.Context, in intent, plan *Plan) error {
	p := in.given.Profile
	chosen, err := s.freePorts(ctx, p, in.previous, in.cluster)
	if err != nil {
		return err
	}
	if len(in.cluster.Nodes) > 0 {
		plan.add("delete", "cluster "+s.name+", with everything in it")
	}
	plan.add(kube.Create, fmt.Sprintf("cluster %s, with %d workers", s.name, p.Cluster.Workers))
	for _, image := range neededImages(p, in.set) {
		plan.add("load", "image "+image.Name)
	}
	r := s.assemble(&record{Given: in.given}, nil)
	r.rec.Exposed, _ = chosen.assign(p, nil)
	for _, b := range r.builtIns() {
		plan.add(kube.Create, "component "+b.Name())
	}
	refs := kube.Refs(in.set.Foundation)
	for _, d := range in.set.Workloads {
		refs = append(refs, d.Inventory(r.rec.Exposed)...)
	}
	for _, ref := range refs {
		plan.add(kube.Create, ref)
	}
	return nil
}

func (s Stack) planChanges(ctx context.Context, in intent, plan *Plan) error {
	rec, before, p := *in.previous, in.previous.Given.Profile, in.given.Profile
	rec.Given = in.given
	rec.Exposed, _ = rec.Cluster.Ports.assign(p, rec.Exposed)
	// A kcp that is new has no keys yet, and so no objects to compare.
	rec.Given.Profile.KCP.Enabled = p.KCP.Enabled && before.KCP.Enabled
	r, err := s.connect(&rec)
	if err != nil {
		return err
	}
	if err := r.checkEtcdAddress(ctx); err != nil {
		return err
	}
	if err := r.planImages(ctx, in, plan); err != nil {
		return err
	}
	objects, wanted, err := r.wanted(ctx, in.set)
	if err != nil {
		return err
	}
	leaving, err := r.leaving(ctx, wanted)
	if err != nil {
		return err
	}
	if err := r.planRemovals(ctx, leaving, plan); err != nil {
		return err
	}
	if p.KCP.Enabled && !before.KCP.Enabled {
		plan.add(kube.Create, "component "+component.KCPName)
	}
	if !slices.Equal(before.DNS.Zones, p.DNS.Zones) || before.Etcd.ClusterIP != p.Etcd.ClusterIP {
		plan.add(kube.Update, "the zones in CoreDNS's Corefile")
	}

	changes := workload.Changes{}
	if before.Etcd.Enabled && before.Etcd.ClusterIP != p.Etcd.ClusterIP {
		changes[r.etcd.Service()] = kube.Replace
		objects = slices.DeleteFunc(objects, func(o kube.Object) bool { return kube.RefOf(o) == r.etcd.Service() })
	}
	found, err := workload.PreviewObjects(ctx, r.kube, kube.FieldManager, slices.Concat(objects, in.set.Foundation))
	for i := 0; err == nil; i++ {
		if maps.Copy(changes, found); i == len(r.workloads) {
			break
		}
		found, err = r.workloads[i].Preview(ctx)
	}
	for _, ref := range wanted {
		if change, changed := changes[ref]; changed {
			plan.add(change, ref)
		} else {
			plan.Unchanged++
		}
	}
	return err
}

// planImages also declares the workloads, with the images as they would be loaded.
func (r *Running) planImages(ctx context.Context, in intent, plan *Plan) error {
	states := map[string]kind.ImageState{}
	for _, image := range neededImages(in.given.Profile, in.set) {
		state, err := r.engine.Inspect(ctx, in.cluster, image.Name)
		if states[image.Name] = state; err != nil {
			return err
		}
		if !state.InNodes {
			plan.add("load", "image "+image.Name)
		}
	}
	r.kcp.ImageFingerprint = states[in.given.Profile.KCP.Image].Fingerprint
	return r.declare(ctx, in.set, r.imageLoader(func(ctx context.Context, image string) (string, error) {
		state, known := states[image]
		if known {
			return state.Fingerprint, nil
		}
		state, err := r.engine.Inspect(ctx, in.cluster, image)
		return state.Fingerprint, err
	}))
}

func (r *Running) planRemovals(ctx context.Context, leaving []kube.Ref, plan *Plan) error {
	going := slices.Clone(leaving)
	for _, ref := range leaving {
		if workload.IsRelease(ref) {
			objects, err := workload.ReleaseObjects(ctx, r.kube, ref)
			if going = append(going, objects...); err != nil {
				return err
			}
		}
	}
	for _, ref := range leaving {
		if reason := r.reasonToKeep(ctx, ref, going); reason != "" {
			plan.add("keep", fmt.Sprintf("%s, although it has left the profile: %s", ref, reason))
		} else {
			plan.add("delete", ref)
		}
	}
	return nil
}

// Validate reads a profile and all that it names, as up would, and needs no engine.
func (h Host) Validate(ctx context.Context, request UpRequest) (profile.Loaded, error) {
	given, _, err := h.read(ctx, request, request.Input)
	return given, err
}
