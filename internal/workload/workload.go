package workload

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"devstack/internal/component"
	"devstack/internal/helm"
	"devstack/internal/kube"
	"devstack/internal/manifest"
	"devstack/internal/profile"
)

// Record is what a stack remembers of a workload, so that only up reads its files.
type Record struct {
	Objects []kube.Ref `json:"objects"`
	Images  []string   `json:"images,omitempty"`
	// Runs are its Jobs and bare Pods, which a reset makes again.
	Runs []kube.Object `json:"runs,omitempty"`
	// PreInstall and PostInstall are a release's hooks, which a reset runs again.
	PreInstall  []Hook `json:"preInstall,omitempty"`
	PostInstall []Hook `json:"postInstall,omitempty"`
	// Source is for a workload in a workspace, of which a reset leaves nothing.
	Source *Source `json:"source,omitempty"`
}

// Source is all that it takes to install a workload again.
type Source struct {
	Objects []kube.Object `json:"objects,omitempty"`
	Release *helm.Release `json:"release,omitempty"`
}

// ImageLoader gets images into the nodes, and returns the fingerprints of those that are there.
type ImageLoader func(context.Context, []manifest.Image) (map[string]string, error)

// Workload is one in a running stack.
type Workload struct {
	name    string
	spec    profile.Workload
	profile profile.Profile
	kube    *kube.Client
	dns     component.DNS
	ports   Ports
	record  Record
	// wasThere means that an earlier up has begun to install it.
	wasThere bool
	save     func(Record) error

	// These are for installing alone.
	declared *Declared
	load     ImageLoader
}

// Site is what a workload uses of its stack.
type Site struct {
	// Kube is for the place that it goes to.
	Kube  *kube.Client
	DNS   component.DNS
	Ports Ports
	// Save gets a Record that has changed while the workload was installed.
	Save func(Record) error
}

// New returns the workload of that name, as the record has it.
func New(name string, p profile.Profile, site Site, record Record) *Workload {
	return &Workload{
		name: name, spec: p.Workloads[name], profile: p, record: record, wasThere: len(record.Objects) > 0,
		kube: site.Kube, dns: site.DNS, ports: site.Ports, save: site.Save,
	}
}

// Declare makes Start install the workload first. It returns what the stack should remember until then.
func (w *Workload) Declare(ctx context.Context, d *Declared, load ImageLoader) (Record, error) {
	w.declared, w.load = d, load
	if d.release == nil || !w.wasThere {
		w.record = Record{Objects: kube.Refs(bare(d.objects)), Images: imageNames(d.Images())}
	}
	source := &Source{Release: d.release}
	if d.release == nil {
		loaded, err := load(ctx, d.Images())
		if err != nil {
			return Record{}, err
		}
		source.Objects = d.applied()
		if err := prepare(source.Objects, loaded); err != nil {
			return Record{}, err
		}
		w.record.Runs = runs(source.Objects)
	}
	if w.InWorkspace() {
		w.record.Source = source
	}
	return w.record, nil
}

// prepare makes the changes that devstack makes to a user's objects.
func prepare(objects []kube.Object, loaded map[string]string) error {
	for _, o := range objects {
		manifest.Pin(o, loaded)
		foldStringData(o)
		if err := kube.PrepareRun(o); err != nil {
			return err
		}
	}
	return nil
}

// foldStringData is needed because server-side apply never removes a key that was given under stringData.
func foldStringData(o kube.Object) {
	texts, _, _ := unstructured.NestedStringMap(o.Object, "stringData")
	if o.GetKind() != "Secret" || o.GetAPIVersion() != "v1" {
		return
	}
	for key, text := range texts {
		// The reader has made sure that data is a map.
		_ = unstructured.SetNestedField(o.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
	}
	delete(o.Object, "stringData")
}

func runs(objects []kube.Object) []kube.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o kube.Object) bool { return !kube.RefOf(o).RunsOnce() })
}

func imageNames(images []manifest.Image) []string {
	var names []string
	for _, image := range images {
		names = append(names, image.Name)
	}
	return names
}

// Inventory names what installing the workload makes, in order.
func (d *Declared) Inventory(ports map[string][]component.Port) []kube.Ref {
	refs := kube.Refs(d.applied())
	if d.release != nil {
		// Helm is told to keep a release's Namespaces and CRDs, so that they are pruned with the same care as others.
		refs = slices.DeleteFunc(kube.Refs(bare(d.objects)), func(ref kube.Ref) bool { return !ref.Foundation() })
		refs = append(refs, releaseRef(d.spec.Namespace, d.Name))
	}
	return append(refs, exposeRefs(d.spec, ports)...)
}

// Declared reports whether Start installs the workload.
func (w *Workload) Declared() bool { return w.declared != nil }

// Name returns the workload's name.
func (w *Workload) Name() string { return w.name }

// Workload returns its objects.
func (w *Workload) Workload() kube.Workload { return kube.Workload{Objects: w.record.Objects} }

// InWorkspace reports whether the workload goes into kcp, and not into the cluster.
func (w *Workload) InWorkspace() bool { return w.spec.Workspace != "" }

// WasThere reports whether the workload may have pods from before this command.
func (w *Workload) WasThere() bool { return w.wasThere }

// Ready says whether the workload's objects are.
func (w *Workload) Ready(ctx context.Context) error { return w.kube.Ready(ctx, w.Workload()) }

// Start installs the workload if it was declared, and waits until it is ready.
func (w *Workload) Start(ctx context.Context) error {
	if err := w.install(ctx); err != nil {
		return err
	}
	if err := w.kube.Unpause(ctx, w.Workload()); err != nil {
		return err
	}
	if err := w.await(ctx); err != nil || w.declared == nil {
		return err
	}
	return w.expose(ctx)
}

func (w *Workload) install(ctx context.Context) error {
	switch {
	case w.declared == nil:
		return nil
	case w.declared.release != nil:
		return w.deployRelease(ctx)
	case w.InWorkspace():
		return w.kube.ApplyInOrder(ctx, kube.FieldManager, w.declared.applied()...)
	}
	return w.applyObjects(ctx)
}

func (w *Workload) applyObjects(ctx context.Context) error {
	objects := w.declared.applied()
	if err := w.kube.ClearOutdatedRuns(ctx, objects); err != nil {
		return err
	}
	if w.spec.Headless != nil {
		if err := w.pauseIfChanged(ctx, objects); err != nil {
			return err
		}
	}
	return w.kube.Guard(ctx, w.Workload(), func(ctx context.Context) error { return w.kube.Apply(ctx, kube.FieldManager, objects...) })
}

// pauseIfChanged makes a headless workload start afresh as a whole. One replica at a time, each new one would meet
// peers that remember it with data, or that have another list of members.
func (w *Workload) pauseIfChanged(ctx context.Context, objects []kube.Object) error {
	set := objects[slices.IndexFunc(objects, func(o kube.Object) bool { return kube.RefOf(o).Scalable() })]
	before, after, err := w.kube.DryRun(ctx, kube.FieldManager, set)
	if err != nil || before == nil {
		return err
	}
	if !kube.Owned(before) {
		return fmt.Errorf("%s is there already and devstack did not make it; delete it, or rename the workload", kube.RefOf(set))
	}
	template := func(o kube.Object) string {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "template")
		return fmt.Sprint(value)
	}
	if template(before) == template(after) {
		return nil
	}
	return w.kube.Pause(ctx, w.Workload())
}

func (w *Workload) await(ctx context.Context) error {
	if err := w.kube.Await(ctx, w.Workload()); err != nil || len(w.spec.Wait) == 0 {
		return err
	}
	return kube.Until(ctx, func() error {
		if err := w.Ready(ctx); err != nil {
			return err
		}
		return w.conditions(ctx)
	})
}

// Probe asks what Kubernetes' own readiness does not: the conditions under wait, the replicas' names, the host ports.
func (w *Workload) Probe(ctx context.Context) error {
	if err := w.conditions(ctx); err != nil {
		return err
	}
	if w.spec.Headless != nil {
		if err := w.checkNames(ctx); err != nil {
			return err
		}
	}
	return w.checkPorts(ctx)
}

// Check wants the objects ready as well.
func (w *Workload) Check(ctx context.Context) error {
	if err := w.Ready(ctx); err != nil {
		return err
	}
	return w.Probe(ctx)
}

// checkNames wants each replica's name to lead to its present pod, and the Service's to all of them.
func (w *Workload) checkNames(ctx context.Context) error {
	pods, err := w.kube.Pods(ctx, w.Workload())
	if err != nil {
		return err
	}
	service, names := w.profile.ServiceName(w.name), w.profile.Replicas()[w.name]
	if len(pods) != len(names) {
		return fmt.Errorf("it has %d pods and should have %d", len(pods), len(names))
	}
	addresses := map[string][]string{}
	for _, pod := range pods {
		addresses[pod.Name+"."+service] = []string{pod.Status.PodIP}
		addresses[service] = append(addresses[service], pod.Status.PodIP)
	}
	return w.dns.ExpectAddresses(ctx, addresses)
}
