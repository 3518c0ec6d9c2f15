apiVersion: v1
kind: Service
metadata: {name: kcp}
spec:
  type: NodePort
  selector: {app: kcp}
  ports: [{port: 6443, nodePort: 30053}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kcp}
spec:
  selector: {matchLabels: {app: kcp}}
  template:
    metadata: {labels: {app: kcp}}
    spec:
      enableServiceLinks: false
      containers:
        - name: kcp
          image: KCP_IMAGE
          args: [start, --root-directory=/data]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
