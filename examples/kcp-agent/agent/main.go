// Command agent initializes the workspaces of one type: it puts a greeting into each, and then lets it become Ready.
// Like real agents, it reads the URL that kcp publishes for the type once, and dials it as it is.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

var (
	workspaceTypes  = schema.GroupVersionResource{Group: "tenancy.kcp.io", Version: "v1alpha1", Resource: "workspacetypes"}
	logicalClusters = schema.GroupVersionResource{Group: "core.kcp.io", Version: "v1alpha1", Resource: "logicalclusters"}
	greetings       = schema.GroupVersionResource{Group: "agent.example.com", Version: "v1", Resource: "greetings"}
	configMaps      = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

type agent struct {
	config    *rest.Config
	name, url string
}

func main() {
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig for the workspace that has the greeting")
	workspaceType := flag.String("type", "root:platform:trial", "the type whose workspaces to initialize")
	name := flag.String("name", "host", "how to sign the greeting")
	flag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	config.Timeout = 30 * time.Second
	a := agent{config: config, name: *name}
	wait.Forever(func() {
		if err := a.work(context.Background(), *workspaceType); err != nil {
			log.Println(err)
		}
	}, 200*time.Millisecond)
}

func (a *agent) at(url string) dynamic.Interface {
	config := rest.CopyConfig(a.config)
	config.Host = url
	return dynamic.NewForConfigOrDie(config)
}

func (a *agent) work(ctx context.Context, workspaceType string) error {
	if a.url == "" {
		if err := a.findURL(ctx, workspaceType); err != nil {
			return err
		}
		log.Println("following", a.url)
	}
	waiting, err := a.at(a.url+"/clusters/*").Resource(logicalClusters).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range waiting.Items {
		err = errors.Join(err, a.initialize(ctx, &waiting.Items[i]))
	}
	return err
}

func (a *agent) findURL(ctx context.Context, workspaceType string) error {
	server, _, _ := strings.Cut(a.config.Host, "/clusters/")
	i := strings.LastIndex(workspaceType, ":")
	object, err := a.at(server+"/clusters/"+workspaceType[:max(i, 0)]).Resource(workspaceTypes).Get(ctx, workspaceType[i+1:], metav1.GetOptions{})
	if err != nil {
		return err
	}
	var published struct {
		Status struct {
			VirtualWorkspaces []struct {
				URL string `json:"url"`
			} `json:"virtualWorkspaces"`
		} `json:"status"`
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &published)
	for _, virtual := range published.Status.VirtualWorkspaces {
		if strings.Contains(virtual.URL, "/initializingworkspaces/") {
			a.url = virtual.URL
			return nil
		}
	}
	return errors.Join(errors.New("the type has no URL yet"), err)
}

func (a *agent) initialize(ctx context.Context, cluster *unstructured.Unstructured) error {
	// The URL ends in the initializer's name.
	initializers, _, _ := unstructured.NestedStringSlice(cluster.Object, "status", "initializers")
	own := slices.Index(initializers, path.Base(a.url))
	if own < 0 {
		return nil
	}
	greeting, err := a.at(a.config.Host).Resource(greetings).Get(ctx, "standard", metav1.GetOptions{})
	if err != nil {
		return err
	}
	text, _, _ := unstructured.NestedString(greeting.Object, "spec", "text")

	inside := a.at(a.url + "/clusters/" + cluster.GetAnnotations()["kcp.io/cluster"])
	note := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "greeting"}, "data": {"text": %q, "from": %q}}`, text, a.name)
	_, err = inside.Resource(configMaps).Namespace("default").Patch(ctx, "greeting", types.ApplyPatchType, note, metav1.PatchOptions{FieldManager: "agent"})
	if err != nil {
		return err
	}
	if err := unstructured.SetNestedStringSlice(cluster.Object, slices.Delete(initializers, own, own+1), "status", "initializers"); err != nil {
		return err
	}
	if _, err := inside.Resource(logicalClusters).UpdateStatus(ctx, cluster, metav1.UpdateOptions{}); err != nil {
		return err
	}
	log.Println("initialized", cluster.GetAnnotations()["kcp.io/path"])
	return nil
}
