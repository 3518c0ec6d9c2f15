apiVersion: v1
kind: Service
metadata: {name: etcd}
spec:
  type: NodePort
  clusterIP: 10.96.0.11
  selector: {app: etcd}
  ports: [{port: 2379, nodePort: 30051}]
---
apiVersion: v1
kind: Service
metadata: {name: dns-for-host, namespace: kube-system}
spec:
  type: NodePort
  selector: {k8s-app: kube-dns}
  ports: [{port: 53, protocol: UDP, nodePort: 30052}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd}
spec:
  selector: {matchLabels: {app: etcd}}
  template:
    metadata: {labels: {app: etcd}}
    spec:
      enableServiceLinks: false
      containers:
        - name: etcd
          image: ETCD_IMAGE
          command: [etcd, --data-dir=/data, "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://10.96.0.11:2379"]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
