package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
)

const (
	// FieldManager is the helm command's, so that it can upgrade a release without conflicts.
	FieldManager = "helm"
	// TemplateAnnotation is on each object that an Edit gets. Helm removes it before it applies the object.
	TemplateAnnotation = "postrenderer.helm.sh/postrender-filename"
	// On the release's Secrets. It marks the release as devstack's, too.
	digestLabel = "devstack-digest"
	maxHistory  = 10
	// Helm wants a limit of its own for hooks. The caller's context has the real one.
	hookTimeout = 24 * time.Hour
)

// Installed is the last revision of a release.
type Installed struct {
	Content
	// Ours is false for a release that devstack did not install.
	Ours bool
	// Earlier has the manifests of the other revisions since the last that was deployed, with that one.
	Earlier []string

	digest string
	status common.Status
	// worked means that some revision was deployed.
	worked bool
}

// Matches reports whether the release is deployed with that chart and those values.
func (i *Installed) Matches(r Release) (bool, error) {
	digest, err := r.Digest()
	return i != nil && i.status == common.StatusDeployed && i.digest == digest, err
}

// Last returns nil if there is no such release.
func (c Client) Last(ctx context.Context, namespace, name string) (*Installed, error) {
	var installed *Installed
	if err := c.run(ctx, namespace, func(config *action.Configuration) (err error) {
		installed, _, err = last(config, name)
		return err
	}); err != nil {
		return nil, fmt.Errorf("reading Helm release %s/%s: %w", namespace, name, err)
	}
	return installed, nil
}

func last(config *action.Configuration, name string) (*Installed, *releasev1.Release, error) {
	stored, err := config.Releases.History(name)
	if len(stored) == 0 {
		if errors.Is(err, driver.ErrReleaseNotFound) {
			err = nil
		}
		return nil, nil, err
	}
	var history []*releasev1.Release
	installed := &Installed{}
	for _, entry := range stored {
		release, readable := entry.(*releasev1.Release)
		if !readable {
			return nil, nil, errors.New("it is in a format that this devstack cannot read")
		}
		history = append(history, release)
		installed.Ours = installed.Ours || release.Labels[digestLabel] != ""
		installed.worked = installed.worked || release.Info.Status == common.StatusDeployed
	}
	slices.SortFunc(history, func(a, b *releasev1.Release) int { return b.Version - a.Version })
	newest := history[0]
	for i := 1; i < len(history) && history[i-1].Info.Status != common.StatusDeployed; i++ {
		installed.Earlier = append(installed.Earlier, history[i].Manifest)
	}
	installed.Content, installed.status = contentOf(newest), newest.Info.Status
	// The helm command keeps the label when it upgrades to something else, but not the description.
	if newest.Info.Description == description {
		installed.digest = newest.Labels[digestLabel]
	}
	return installed, newest, nil
}

const description = "Deployed by devstack"

// Edit changes what a chart has rendered, hooks included, before it is applied.
type Edit func(manifests []byte) ([]byte, error)

// Run makes an Edit one of Helm's post-renderers.
func (e Edit) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	edited, err := e(rendered.Bytes())
	return bytes.NewBuffer(edited), err
}

// Deploy installs or upgrades the release, from whatever state an earlier try left it in. It waits for hooks alone.
// The caller must be the only one at work on the release.
func (c Client) Deploy(ctx context.Context, r Release, edit Edit) error {
	digest, err := r.Digest()
	if err != nil {
		return err
	}
	chart, err := r.Chart.load()
	if err != nil {
		return err
	}
	labels, waits := map[string]string{digestLabel: digest}, []kube.WaitOption{kube.WithWaitContext(ctx)}
	return c.run(ctx, r.Namespace, func(config *action.Configuration) error {
		installed, newest, err := last(config, r.Name)
		if err != nil {
			return err
		}
		if installed != nil && (installed.status.IsPending() || installed.status == common.StatusUninstalling) {
			newest.SetStatus(common.StatusFailed, "Interrupted")
			if err := config.Releases.Update(newest); err != nil {
				return err
			}
		}
		if err := forget(config, r.Name, unserved(config)); err != nil {
			return err
		}
		render := Edit(func(manifests []byte) ([]byte, error) {
			dropBulk(chart)
			// The edit may have added kinds to the cluster.
			if kinds, err := config.RESTClientGetter.ToDiscoveryClient(); err == nil {
				defer kinds.Invalidate()
			}
			return edit(manifests)
		})
		// After a failed install, an upgrade would skip the install hooks.
		if installed == nil || !installed.worked {
			install := action.NewInstall(config)
			install.Replace, config.Releases.MaxHistory = true, maxHistory
			install.ReleaseName, install.Namespace, install.Labels, install.Description = r.Name, r.Namespace, labels, description
			install.WaitStrategy, install.WaitOptions, install.Timeout = kube.HookOnlyStrategy, waits, hookTimeout
			install.PostRenderer, install.SkipCRDs, install.ForceConflicts, install.DisableOpenAPIValidation = render, true, true, true
			install.SkipSchemaValidation = r.SkipSchema
			_, err = install.RunWithContext(ctx, chart, r.values())
			return err
		}

		upgrade := action.NewUpgrade(config)
		upgrade.Namespace, upgrade.Labels, upgrade.Description, upgrade.MaxHistory = r.Namespace, labels, description, maxHistory
		upgrade.WaitStrategy, upgrade.WaitOptions, upgrade.Timeout = kube.HookOnlyStrategy, waits, hookTimeout
		upgrade.PostRenderer, upgrade.ResetValues, upgrade.DisableOpenAPIValidation = render, true, true
		upgrade.ServerSideApply, upgrade.ForceConflicts, upgrade.SkipSchemaValidation = "true", true, r.SkipSchema
		_, err = upgrade.RunWithContext(ctx, r.Name, chart, r.values())
		return err
	})
}

// Uninstall removes a release and its history. It does not wait for the objects to go.
func (c Client) Uninstall(ctx context.Context, namespace, name string) error {
	return c.run(ctx, namespace, func(config *action.Configuration) error {
		installed, _, err := last(config, name)
		if installed == nil {
			return err
		}
		if err := forget(config, name, unserved(config)); err != nil {
			return err
		}
		removal := action.NewUninstall(config)
		removal.DisableHooks, removal.DeletionPropagation = !installed.worked, "foreground"
		removal.WaitStrategy, removal.WaitOptions, removal.Timeout = kube.HookOnlyStrategy, []kube.WaitOption{kube.WithWaitContext(ctx)}, hookTimeout
		_, err = removal.Run(name)
		return err
	})
}
