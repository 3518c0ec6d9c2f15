# The agent in the pod initializes these.
apiVersion: tenancy.kcp.io/v1alpha1
kind: WorkspaceType
metadata: {name: managed}
spec:
  initializer: true
  extend: {with: [{path: root, name: universal}]}
---
# These wait for an agent that you run on the host.
apiVersion: tenancy.kcp.io/v1alpha1
kind: WorkspaceType
metadata: {name: trial}
spec:
  initializer: true
  extend: {with: [{path: root, name: universal}]}
