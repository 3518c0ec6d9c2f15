package kind

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Prints each port to which a connection fails. The node's own address, since loopback has node ports in some modes only.
const connectScript = `for port; do timeout 2 bash -c "</dev/tcp/$HOSTNAME/$port" 2>/dev/null || echo "$port" & done; wait`

// Adds a rule for each range, once. A packet for one of the node's own pods leaves the node only if that pod is gone.
const rejectScript = `port=$1; shift; for range; do
  tables=iptables; [[ $range != *:* ]] || tables=ip6tables
  rule=(FORWARD -d "$range" -o eth0 -p tcp --dport "$port" -j REJECT --reject-with tcp-reset)
  $tables -w -C "${rule[@]}" 2>/dev/null || $tables -w -I "${rule[@]}" || exit
done`

// RejectForLostPods makes the control-plane node refuse connections to a port of pods that it no longer has. Otherwise
// one that is opened before kube-proxy has caught up hangs until its client gives up. It holds until the node stops.
func (e Engine) RejectForLostPods(ctx context.Context, cluster string, podRanges []string, port int) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := e.output(ctx, append([]string{"exec", NodeNames(cluster, 0)[0], "bash", "-c", rejectScript, "bash", strconv.Itoa(port)}, podRanges...)...)
	return err
}

// Unreachable returns those of a running cluster's node ports that no server answers behind. The host cannot tell,
// because the engine accepts any connection to a published port, and only then tries the node.
func (e Engine) Unreachable(ctx context.Context, cluster string, nodePorts []int) ([]int, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	args := []string{"exec", NodeNames(cluster, 0)[0], "bash", "-c", connectScript, "bash"}
	for _, port := range nodePorts {
		args = append(args, strconv.Itoa(port))
	}
	output, err := e.output(ctx, args...)
	var unreachable []int
	for word := range strings.FieldsSeq(string(output)) {
		port, err := strconv.Atoi(word)
		if err != nil {
			return nil, fmt.Errorf("trying the node's ports: %s", output)
		}
		unreachable = append(unreachable, port)
	}
	return unreachable, err
}
