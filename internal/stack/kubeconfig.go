package stack

import (
	"context"
	"slices"

	"devstack/internal/kubeconfig"
	"devstack/internal/state"
)

// The cluster's context keeps kind's name for it, by which tools such as Tilt and Skaffold know a local cluster.
func (s Stack) contextName(kcp bool) string {
	if kcp {
		return "kcp-" + s.name
	}
	return "kind-" + s.name
}

// Kubeconfig returns the cluster's kubeconfig, or kcp's.
func (s Stack) Kubeconfig(kcp bool) ([]byte, error) {
	rec, err := s.createdRecord()
	switch {
	case err != nil:
		return nil, err
	case !kcp:
		return s.readFile(kubeconfigFile)
	case !rec.Given.Profile.KCP.Enabled:
		return nil, refuse("stack %s has no kcp; %s adds it", s.name, s.command("up --set kcp.enabled=true"))
	}
	return s.readFile(kcpKubeconfigFile)
}

func (r *Running) writeKCPKubeconfig() error {
	if !r.kcp.Config.Enabled {
		return r.dir.Delete(kcpKubeconfigFile)
	}
	content, err := r.kcp.Kubeconfig()
	if err != nil {
		return err
	}
	return r.dir.Write(kcpKubeconfigFile, content)
}

// MergeKubeconfig adds a context to the user's own kubeconfig, from which down removes it. kubeconfigVariable is the
// value of KUBECONFIG, where a stack's own file does not count as the user's.
func (s Stack) MergeKubeconfig(ctx context.Context, kcp bool, kubeconfigVariable string) (merged kubeconfig.Merged, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return merged, err
	}
	defer unlock()

	content, err := s.Kubeconfig(kcp)
	if err != nil {
		return merged, err
	}
	path, err := kubeconfig.UserPath(kubeconfigVariable, s.home.Holds)
	if err != nil {
		return merged, err
	}
	merges, err := s.merges()
	if err != nil {
		return merged, err
	}
	if merged, err = kubeconfig.Merge(ctx, path, content, s.contextName(kcp)); err != nil || slices.Contains(merges, merged) {
		return merged, err
	}
	return merged, state.Save(s.dir, mergesFile, append(merges, merged))
}

func (s Stack) merges() ([]kubeconfig.Merged, error) {
	merges, err := state.Load[[]kubeconfig.Merged](s.dir, mergesFile)
	if merges == nil {
		return nil, err
	}
	return *merges, nil
}

// undoMerges only warns: trouble with the user's file must not keep a stack alive.
func (s Stack) undoMerges(ctx context.Context) {
	merges, err := s.merges()
	if err != nil {
		s.report.Notef("Contexts merged into your kubeconfig may remain: %v", err)
	}
	for _, merged := range merges {
		if err := merged.Undo(ctx); err != nil {
			s.report.Notef("Context %s remains in %s: %v", merged.Context, merged.Path, err)
		}
	}
}
