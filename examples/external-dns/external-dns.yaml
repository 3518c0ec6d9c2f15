apiVersion: v1
kind: ServiceAccount
metadata: {name: external-dns}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: external-dns}
rules:
  - {apiGroups: [""], resources: [services, pods, nodes], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: external-dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: external-dns}
subjects:
  - {kind: ServiceAccount, name: external-dns, namespace: external-dns}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: external-dns}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: external-dns}
  template:
    metadata:
      labels: {app: external-dns}
    spec:
      serviceAccountName: external-dns
      containers:
        - name: external-dns
          image: registry.k8s.io/external-dns/external-dns:v0.21.0
          args:
            - --provider=coredns
            - --source=service
            - --publish-internal-services
            - --domain-filter=devstack.test
            - --policy=sync
            # With the TXT registry it changes only the names that it has published.
            - --registry=txt
            - --txt-owner-id=example
            - --interval=5s
          env:
            - {name: ETCD_URLS, value: "http://etcd.devstack.svc:2379"}
          readinessProbe:
            httpGet: {path: /healthz, port: 7979}
            periodSeconds: 1
