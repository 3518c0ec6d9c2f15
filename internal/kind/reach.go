package kind

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Prints each port to which a connection fails. The node's own address, since loopback has node ports in some modes only.
const connectScript = `for port; do timeout 2 bash -c "</dev/tcp/$HOSTNAME/$port" 2>/dev/null || echo "$port" & done; wait`

// Adds a rule for each range and port, once. A node's entrypoint may rewrite the tables until it becomes systemd.
const rejectScript = `until [[ -d /run/systemd/system ]]; do sleep 0.05; done
while (($#)); do
  tables=iptables; [[ $1 != *:* ]] || tables=ip6tables
  rule=(FORWARD -d "$1" -o eth0 -p tcp --dport "$2" -j REJECT --reject-with tcp-reset)
  $tables -w -C "${rule[@]}" 2>/dev/null || $tables -w -I "${rule[@]}" || exit
  shift 2
done`

// Target is a port at an address, or in a range.
type Target struct {
	Range string
	Port  int
}

// RejectStrays makes the control-plane node refuse connections that would leave it for a pod that it no longer has, or
// a Service that kube-proxy has yet to learn. They would hang until their client gave up. It holds until the node stops.
func (e Engine) RejectStrays(ctx context.Context, cluster string, targets []Target) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	args := []string{"exec", NodeNames(cluster, 0)[0], "bash", "-c", rejectScript, "bash"}
	for _, target := range targets {
		args = append(args, target.Range, strconv.Itoa(target.Port))
	}
	_, err := e.output(ctx, args...)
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
