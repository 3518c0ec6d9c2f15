package bootstrap

import (
	"context"
	"fmt"
	"time"

	"devstack/internal/await"
	"devstack/internal/doctor"
)

const (
	// From when the API server is slow enough to ask the node why, and how often.
	patience     = 20 * time.Second
	lookInterval = 5 * time.Second
	// A container of the control plane that has ended this often will not start.
	crashLimit = 3

	// Prints the last words of a control plane's container that keeps crashing.
	crashScript = `for name in etcd kube-apiserver; do
  log=/var/log/pods/kube-system_$name-*/$name/%d.log
  if compgen -G "$log" >/dev/null; then echo "$name keeps crashing; its last lines:"; tail -q -n 10 $log | cut -d ' ' -f 4-; exit; fi
done`
	readyScript = "kubectl --kubeconfig=/etc/kubernetes/admin.conf --request-timeout=3s get --raw /readyz"
)

// awaitServer gives up on a server that keeps crashing, and on one that answers in its node and not at the host's port.
func (b *Bootstrap) awaitServer(ctx context.Context, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("gave up after %s", startTimeout))
	defer cancel()
	nextLook, readyInside := time.Now().Add(patience), 0
	return await.Poll(ctx, func() error {
		err := ask(ctx)
		if err == nil || time.Now().Before(nextLook) {
			return err
		}
		if words, _ := b.onControlPlane(ctx, fmt.Sprintf(crashScript, crashLimit-1)); words != "" {
			return await.Final(fmt.Errorf("%s", words))
		}
		if _, inside := b.onControlPlane(ctx, readyScript); inside != nil {
			readyInside = 0
		} else if readyInside++; readyInside > 2 {
			return await.Final(fmt.Errorf("%w, although it is in its node.\nThe engine's loopback is not this process's, as in a container that is given the engine's socket. "+
				"Start that container on the engine's own network: %s", err, doctor.BesideTheEngine))
		}
		nextLook = time.Now().Add(lookInterval)
		return err
	})
}
