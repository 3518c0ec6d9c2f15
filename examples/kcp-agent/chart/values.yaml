# Where this release goes: cluster, or the workspace that has the types, or the one that has the config.
part: cluster
image: example-agent:dev
type: root:platform:managed
group: agents
secret: kcp-kubeconfig
