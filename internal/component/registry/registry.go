// Package registry is the stack's image registry.
package registry

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"devstack/internal/await"
	"devstack/internal/builtin"
	"devstack/internal/cluster"
	"devstack/internal/component"
	"devstack/internal/kube"
	"devstack/internal/kube/wait"
	"devstack/internal/manifest"
	"devstack/internal/profile"
	"devstack/internal/progress"
)

const (
	name  = profile.RegistryName
	image = "registry:3.1.2"
	// In the pod and at the Service.
	serverPort = 5000
)

var statefulSet = builtin.Pods(name)

type registry struct {
	env  *component.Env
	port cluster.Port
}

// Components is empty if the registry is off.
func Components(env *component.Env) component.List {
	if !env.Profile().Registry.Enabled {
		return nil
	}
	return component.List{registry{env, env.Port(name)}}
}

// host is the registry's part of an image's name.
func (r registry) host() string { return profile.RegistryHost(r.port.Host) }

func (r registry) hostForPods() string {
	return fmt.Sprintf("%s.%s.svc.%s:%d", name, builtin.Namespace, r.env.Profile().Cluster.Domain(), serverPort)
}

func (r registry) Spec() component.Spec {
	return component.Spec{
		Name: name, BuiltIn: true, Data: "the registry's images", Keep: true, Pods: statefulSet, Registry: true,
		Images: []cluster.Image{{Image: manifest.Image{Name: image}, Early: true}},
		Ports: []cluster.PortRequest{{
			Name: cluster.PortName(name), HostPort: r.env.Profile().Registry.HostPort, Field: name, Namespace: builtin.Namespace, Service: name,
		}},
		HostVariables: map[string]string{profile.RegistryVariable: r.host()},
		Address:       component.Address{FromHost: r.host(), FromPods: r.hostForPods()},
	}
}

func (r registry) Prepare(ctx context.Context, _ component.Operation) error {
	_, err := r.env.Images.Resolve(ctx, []manifest.Image{{Name: image}})
	return err
}

func (r registry) Resources(context.Context) (component.Resources, error) {
	setting := func(name, value string) *coreac.EnvVarApplyConfiguration {
		return coreac.EnvVar().WithName(name).WithValue(value)
	}
	probe := builtin.Readyz(serverPort, corev1.URISchemeHTTP)
	probe.HTTPGet.WithPath("/")
	container := coreac.Container().WithImage(image).WithReadinessProbe(probe).WithEnv(
		setting("REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY", builtin.DataPath),
		setting("REGISTRY_STORAGE_DELETE_ENABLED", "true"),
		setting("REGISTRY_LOG_LEVEL", "info"),
		setting("REGISTRY_LOG_ACCESSLOG_DISABLED", "true"), // it would be full of probes
		setting("OTEL_TRACES_EXPORTER", "none"))
	objects, err := kube.Build(
		builtin.Service(r.port, name, builtin.Namespace, builtin.Selector(name), builtin.ServicePort("http", corev1.ProtocolTCP, serverPort)),
		builtin.StatefulSet(name, r.env.Cluster, container),
		// Tools such as Tilt look for this, as KEP-1755 describes.
		coreac.ConfigMap("local-registry-hosting", metav1.NamespacePublic).WithData(map[string]string{
			"localRegistryHosting.v1": fmt.Sprintf("host: %q\nhostFromClusterNetwork: %q\n", r.host(), r.hostForPods()),
		}))
	return component.Resources{Early: objects}, err
}

func (r registry) Start(ctx context.Context, mode component.Mode) error {
	title, start := "Wait for the registry", wait.For
	if mode.Reason != component.None {
		title, start = "Wipe the registry", wait.Replace
	}
	return progress.Step(r.env.Report, title, func() error {
		return await.All(ctx, func(ctx context.Context) error {
			return start(ctx, r.env.Cluster.Kube(), statefulSet)
		}, func(ctx context.Context) error {
			if !mode.Operation.Applies() {
				return nil
			}
			return r.env.Cluster.UseRegistry(ctx, r.host(), r.port)
		})
	})
}

// Generation is the UID of the pod, whose emptyDir has the images.
func (r registry) Generation(ctx context.Context) (string, error) {
	return builtin.PodUID(ctx, r.env.Cluster.Kube(), name)
}
