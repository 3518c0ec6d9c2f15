package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"devstack/internal/await"
	"devstack/internal/cluster"
	"devstack/internal/engine"
	"devstack/internal/image"
	"devstack/internal/kind/bootstrap"
	"devstack/internal/kind/nodes"
	"devstack/internal/pki"
	"devstack/internal/profile"
	"devstack/internal/progress"
	"devstack/internal/record"
	"devstack/internal/secret"
)

const (
	// CreateLogFile has the log of a failed creation.
	CreateLogFile = "create.log"
	markFolder    = "mark"
)

// create makes a new cluster in place of the one that is there, if any.
func (c change) create(ctx context.Context) error {
	info, err := c.p.preflight(ctx, c.request, c.found)
	if err != nil {
		return err
	}
	c.rec.Cluster.MadeIn = info.Identity()
	nodeImage, err := c.pullImages(ctx)
	if err != nil {
		return err
	}
	if err := c.replaceRecord(ctx); err != nil {
		return err
	}
	started := make(chan nodes.Cluster, 1)
	return await.All(ctx, func(ctx context.Context) error {
		made, ahead := <-started
		for _, early := range c.request.Images {
			if ahead && early.Early {
				_ = c.p.driver.Put(ctx, made, early.Name) // what fails here fails again later, with its reason
			}
		}
		return nil
	}, func(ctx context.Context) error {
		defer close(started)
		return c.createCluster(ctx, nodeImage, started)
	})
}

// pullImages comes first, so that an image which cannot be had costs neither a new cluster nor the one that is there.
// It returns the name under which the engine has the node image.
func (c change) pullImages(ctx context.Context) (string, error) {
	var nodeImage engine.Image
	pulled := make(chan struct{})
	err := await.All(ctx, func(ctx context.Context) (err error) {
		defer close(pulled)
		nodeImage, err = c.p.engine.Pull(ctx, c.rec.Cluster.Image)
		return err
	}, func(ctx context.Context) error {
		return await.Limited(ctx, image.Concurrency, c.request.Images, func(ctx context.Context, wanted cluster.Image) error {
			_, err := c.p.engine.Pull(ctx, wanted.Name)
			if !errors.Is(err, engine.ErrUnavailable) || wanted.Early {
				return err
			}
			if <-pulled; wanted.Optional || nodeImage.Name == "" || c.p.driver.MayPreload(ctx, nodeImage.Name, wanted.Name) {
				return nil
			}
			return image.WithSkipAdvice(err)
		})
	})
	return nodeImage.Name, err
}

// replaceRecord removes the old stack and saves the new record with its ports, where other stacks will see them.
func (c change) replaceRecord(ctx context.Context) error {
	if err := c.p.remove(ctx, c.found); err != nil {
		return err
	}
	unlock, err := c.p.files.Home.Lock(ctx, portsLock, c.p.caller, func(string) {})
	if err != nil {
		return err
	}
	defer unlock()
	if c.rec.Cluster.Ports, err = c.p.freePorts(ctx, c.request, c.found); err != nil {
		return err
	}
	c.rec.Exposed, _ = assign(c.rec.Cluster.Ports.Spare, c.request.Ports, nil)
	return c.rec.Commit()
}

func (p Provider) spec(rec *record.Record) nodes.Spec {
	wanted := rec.Given.Profile.Cluster
	extra := wanted.Kind
	extra.Nodes, extra.Networking.DisableDefaultCNI = wanted.KindNodes(), rec.Cluster.CNI != ""
	return nodes.Spec{
		Name:          p.files.Name,
		StackID:       rec.ID,
		Image:         rec.Cluster.Image,
		Workers:       rec.Cluster.Workers,
		ServiceSubnet: rec.Cluster.ServiceSubnet.String(),
		Family:        rec.Cluster.ServiceSubnet.Family(),
		MarkFolder:    p.files.Dir.Path(markFolder),
		APIServerPort: rec.Cluster.Ports.APIServer,
		Ports:         mappings(rec.Cluster.Ports),
		Extra:         extra,
	}
}

// createCluster is given the name under which the engine has the node image.
func (c change) createCluster(ctx context.Context, nodeImage string, started chan<- nodes.Cluster) error {
	p, spec := c.p, c.p.spec(c.rec)
	spec.Image, spec.Patches, spec.BootOnly = nodeImage, bootstrap.TimeoutPatches(ctx), c.rec.Cluster.Tuned
	spec.HostsFiles = c.request.Registry
	if c.rec.Cluster.InMemory {
		spec.Patches = append(spec.Patches, bootstrap.InMemory)
	}
	err := progress.Step(p.report, "Create cluster "+p.files.Name, func() (err error) {
		if spec.BootOnly {
			return c.createTuned(ctx, spec, started)
		}
		_, err = p.driver.Create(ctx, spec, p.files.Dir.Path(record.KubeconfigFile))
		return err
	})
	switch {
	case err == nil:
		created := p.driver.Now(ctx, p.files.Name)
		return c.rec.Update(func(rec *record.Data) { rec.Phase, rec.Created = record.Installing, created })
	case errors.Is(ctx.Err(), context.Canceled):
		// Nothing went wrong that would be worth a look. If time runs out, the record stays for the next command.
		ctx, cancel := await.CleanupContext(ctx)
		defer cancel()
		return errors.Join(err, p.remove(ctx, nodes.Cluster{}))
	}
	log, err := p.driver.ExplainFailure(ctx, p.files.Name, err)
	err = fmt.Errorf("%w\nThe whole log is in %s, and %s may say why. The nodes are kept for you to inspect; the next up replaces them, and %s removes them",
		err, p.files.Dir.Path(CreateLogFile), p.files.Command("doctor"), p.files.Command("down"))
	return errors.Join(err, p.files.Dir.Write(CreateLogFile, []byte(secret.HideKeys(p.files.Mask.Hide(log)))))
}

// createTuned sets Kubernetes up itself, and sends the cluster to started once the processors are less busy.
func (c change) createTuned(ctx context.Context, spec nodes.Spec, started chan<- nodes.Cluster) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p, wanted := c.p, c.rec.Given.Profile.Cluster
	spec.Patches = append(spec.Patches, bootstrap.Patches()...)
	var key bootstrap.Key
	var keyErr error
	var making sync.WaitGroup
	making.Go(func() { key.Private, key.Public, keyErr = pki.NewTokenKey() })
	made, err := p.driver.Create(ctx, spec, p.files.Dir.Path(record.KubeconfigFile))
	if making.Wait(); err != nil || keyErr != nil {
		return cmp.Or(err, keyErr)
	}
	go p.rejectEarlyConnections(ctx, c.rec.Cluster, c.request.Ports)
	settings := bootstrap.Settings{
		Driver: p.driver, Report: p.report, Context: ContextName(p.files.Name), PodSubnet: wanted.PodRanges().String(), Whole: wanted.SkipsPhases(),
		NoNetwork: wanted.CNI != "", NoKubeProxy: wanted.Kind.Networking.KubeProxyMode == profile.NoKubeProxy,
	}
	b, err := bootstrap.StartControlPlane(ctx, settings, made, key)
	if b.Kubeconfig != nil {
		err = errors.Join(err, p.files.Dir.Write(record.KubeconfigFile, b.Kubeconfig))
	}
	if err != nil {
		return err
	}
	c.rec.Cluster.EtcdImage = b.EtcdImage
	started <- made
	return b.Finish(ctx)
}
