apiVersion: v1
kind: Service
metadata: {name: nsqd}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: nsqd}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nsqd}
spec:
  replicas: 3
  serviceName: nsqd
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nsqd}}
  template:
    metadata: {labels: {app: nsqd}}
    spec:
      containers:
        - name: nsqd
          image: nsqio/nsq:v1.3.0
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          command:
            - /nsqd
            - -broadcast-address=$(POD).nsqd
            - -lookupd-tcp-address=nsqlookupd-0.nsqlookupd:4160
            - -lookupd-tcp-address=nsqlookupd-1.nsqlookupd:4160
            - -lookupd-tcp-address=nsqlookupd-2.nsqlookupd:4160
          readinessProbe: {httpGet: {path: /ping, port: 4151}, periodSeconds: 1}
