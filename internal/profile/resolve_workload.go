package profile

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"devstack/internal/placeholder"
)

// Leaves room in a label for the hash that a StatefulSet adds to its name. Helm allows one more.
const maxWorkloadName = 52

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// A shell that took one of these from `devstack env` would be broken.
	shellVariable = regexp.MustCompile(`^(PATH|HOME|SHELL|USER|PWD|IFS|(DEVSTACK|DOCKER|LD)_.*)$`)
)

func isWorkloadName(name string) bool {
	return len(name) <= maxWorkloadName && len(validation.IsDNS1035Label(name)) == 0
}

func (r resolver) workloads(p *Profile) {
	if len(p.Workloads) > maxWorkloads {
		r.problem("workloads", "there are %d, over the limit of %d", len(p.Workloads), maxWorkloads)
		p.Workloads = nil
	}
	exposedBy, releasedBy := map[string]string{}, map[[3]string]string{}
	for variable, name := range p.addOnVariables() {
		exposedBy[variable] = "the " + name
	}
	for _, name := range sortedKeys(p.Workloads) {
		path, w := "workloads."+name, p.Workloads[name]
		switch {
		case p.isBuiltInName(name):
			r.problem(path, "this name is a built-in component's; choose another, such as my-%s", name)
		case name == RootWorkspace:
			r.problem(path, "under needs this name means kcp's workspace; choose another")
		case !isWorkloadName(name):
			r.problem(path, "a workload's name has at most %d lower-case letters, digits and hyphens, and begins with a letter", maxWorkloadName)
		}
		r.namespace(path+".namespace", w.Namespace)
		r.exactlyOne(path, "headless", "manifests", "kustomize", "helm", "inline", "command")
		r.command(p, path, &w)
		r.webhookCertificates(path, w)
		p.Workloads[name] = w
		if w.Workspace != "" {
			r.inWorkspace(p.KCP, path, w)
		}
		if w.Headless != nil {
			r.headless(p, path+".headless", w.Headless)
		}
		if w.Helm != nil {
			r.helm(path+".helm", w.Helm)
			release := [3]string{w.Workspace, w.Namespace, w.ReleaseName(name)}
			if other, taken := releasedBy[release]; taken {
				r.problem(path+".helm", "workload %s has the release %s in this namespace too; give one another helm.release", other, w.ReleaseName(name))
			}
			releasedBy[release] = name
		}
		if w.Manifests != nil && len(w.Manifests) == 0 {
			r.problem(path+".manifests", "is empty; name a file or a folder")
		}
		for i, image := range w.Images {
			if err := CheckImage(image); err != nil {
				r.problem(itemPath(path+".images", i), "%v", err)
			}
		}
		for i := range w.Wait {
			r.wait(itemPath(path+".wait", i), &w.Wait[i], w.Namespace)
		}
		for _, variable := range sortedKeys(w.Expose) {
			if other, taken := exposedBy[variable]; taken {
				r.problem(path+".expose."+variable, "%s gives this variable too; rename one", other)
			}
			exposedBy[variable] = "workload " + name
			w.Expose[variable] = r.expose(path+".expose."+variable, variable, name, w)
		}
	}
	if count := len(p.Exposures()); count > MaxExposures {
		r.problem("workloads", "they expose %d ports, over the limit of %d", count, MaxExposures)
	}
	r.needs(p)
}

func (r resolver) command(p *Profile, path string, w *Workload) {
	r.onlyWith(path, "sources", "command")
	r.onlyWith(path, "dir", "command")
	if !r.has(path + ".command") {
		return
	}
	for _, key := range r.given(path, []string{"namespace", "images", "skipImages", "expose", "wait", "workspace", "webhookCertificates"}) {
		r.problem(path+"."+key, "has no meaning for a command, which runs on the host; remove it")
	}
	r.texts(p, path+".command", w.Command, placeholder.Env, placeholder.Each)
	r.program(path+".command", w.Command)
	w.Dir = cmp.Or(w.Dir, Path(r.folderOf(path+".command")))
}

func (r resolver) program(path string, words []placeholder.Text) {
	if len(words) == 0 || words[0] == "" {
		r.problem(path, "needs a program and its arguments, such as [make, install]")
	}
}

func (r resolver) webhookCertificates(path string, w Workload) {
	for _, secret := range sortedKeys(w.WebhookCertificates) {
		field := path + ".webhookCertificates." + secret
		if len(validation.IsDNS1123Subdomain(secret)) > 0 {
			r.problem(field, "%q cannot be a Secret's name", secret)
		}
		r.required(field+".service", w.WebhookCertificates[secret].Service, "the name of the webhook's Service")
		if w.Workspace != "" {
			r.problem(field, "this workload is in a kcp workspace, where no pod runs")
		}
	}
}

func (r resolver) namespace(path, name string) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		r.problem(path, "%q cannot be a namespace; use at most 63 lower-case letters, digits and hyphens", name)
	}
}

func (r resolver) helm(path string, h *Helm) {
	r.required(path+".chart", h.Chart, "a folder, an archive, an oci:// reference, or a name in repo")
	if h.Release != "" && (len(h.Release) > maxWorkloadName+1 || len(validation.IsDNS1123Subdomain(h.Release)) > 0) {
		r.problem(path+".release", "a release's name has at most %d lower-case letters, digits, hyphens and dots", maxWorkloadName+1)
	}
	if strings.HasPrefix(h.Repo, "oci://") {
		h.Chart, h.Repo = strings.TrimSuffix(h.Repo, "/")+"/"+h.Chart, ""
	}
	hasScheme := func(address string, schemes ...string) bool {
		parsed, err := url.Parse(address)
		return err == nil && parsed.Host != "" && slices.Contains(schemes, parsed.Scheme)
	}
	switch {
	case h.Chart == "":
	case h.Local():
		h.Chart = r.absolute(r.origins[path+".chart"], h.Chart)
	case h.Repo != "" && !hasScheme(h.Repo, "http", "https"):
		r.problem(path+".repo", "must be the repository's URL, such as https://charts.example.com")
	case h.Repo == "" && !hasScheme(h.Chart, "http", "https", "oci"):
		r.problem(path+".chart", "a URL must begin with https://, http:// or oci://")
	}
}

func (r resolver) expose(path, variable, name string, w Workload) Expose {
	e := w.Expose[variable]
	if !variableName.MatchString(variable) {
		r.problem(path, "this cannot be a variable's name; use letters, digits and _, as in APP_ADDR")
	} else if !exposable(variable) || shellVariable.MatchString(variable) {
		r.problem(path, "this variable has a meaning already; choose another, such as APP_ADDR")
	}
	e.Service = cmp.Or(e.Service, name)
	namespace, service := e.ServiceIn(w.Namespace)
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(service)) > 0 && r.has(path+".service") {
		r.problem(path+".service", "%q is not a Service's name, or namespace/name", e.Service)
	}
	if w.Headless == nil || service != name || namespace != w.Namespace {
		if e.PerReplica {
			r.problem(path+".perReplica", "works only for the Service of a headless workload")
		}
		if e.Port.Type == intstr.Int && r.has(path+".port") {
			r.portNumber(path+".port", e.Port.IntValue())
		}
		return e
	}
	r.containerPort(path+".port", &e.Port, w.Headless)
	declared := func(port string) bool { return w.Headless.Ports[port] == e.Port.IntValue() }
	if e.Port.Type == intstr.Int && r.has(path+".port") && !slices.ContainsFunc(sortedKeys(w.Headless.Ports), declared) {
		r.problem(path+".port", "%s is not in workloads.%s.headless.ports; add it there", &e.Port, name)
	}
	return e
}

// ServiceIn returns the Service's namespace and name, given the workload's namespace.
func (e Expose) ServiceIn(standard string) (namespace, name string) {
	if namespace, name, qualified := strings.Cut(e.Service, "/"); qualified {
		return namespace, name
	}
	return standard, e.Service
}
