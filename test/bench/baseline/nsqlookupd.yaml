apiVersion: v1
kind: Service
metadata: {name: nsqlookupd}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: nsqlookupd}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nsqlookupd}
spec:
  replicas: 3
  serviceName: nsqlookupd
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nsqlookupd}}
  template:
    metadata: {labels: {app: nsqlookupd}}
    spec:
      containers:
        - name: nsqlookupd
          image: nsqio/nsq:v1.3.0
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          command:
            - /nsqlookupd
            - -broadcast-address=$(POD).nsqlookupd
          readinessProbe: {httpGet: {path: /ping, port: 4161}, periodSeconds: 1}
