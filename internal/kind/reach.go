package kind

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Prints each port to which a connection fails. The node's own address, since loopback has node ports in some modes only.
const connectScript = `for port; do timeout 2 bash -c "</dev/tcp/$HOSTNAME/$port" 2>/dev/null || echo "$port" & done; wait`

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
