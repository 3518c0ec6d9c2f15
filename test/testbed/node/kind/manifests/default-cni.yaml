# kind fills in the pod range and adds CONTROL_PLANE_ENDPOINT when it finds these two phrases:
# would you kindly template this file
# would you kindly patch this file
apiVersion: v1
kind: ServiceAccount
metadata: {name: podnet, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: podnet}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: podnet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podnet}
subjects:
  - {kind: ServiceAccount, name: podnet, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: podnet, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: podnet}
  template:
    metadata:
      labels: {app: podnet}
    spec:
      hostNetwork: true
      serviceAccountName: podnet
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: podnet
          image: testbed/podnet:local
          env:
            - {name: POD_SUBNET, value: "{{ .PodSubnet }}"}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext:
            capabilities: {add: [NET_ADMIN, NET_RAW]}
          volumeMounts: [{name: cni, mountPath: /etc/cni/net.d}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
