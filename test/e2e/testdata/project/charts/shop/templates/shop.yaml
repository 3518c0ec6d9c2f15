apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {{- include "labels.pod" . | nindent 8 }}
    spec:
      containers:
        - name: shop
          image: e2e-app
          args: [serve, {{ .Values.greeting | quote }}, {{ .Values.version | quote }}, {{ .Values.dropped | default "none" | quote }}]
          readinessProbe: {httpGet: {path: /notes, port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports: [{port: 8080}]
---
apiVersion: v1
kind: Secret
metadata: {name: random}
stringData: {token: {{ randAlphaNum 16 | quote }}}
---
apiVersion: example.com/v1
kind: Order
metadata: {name: first}
---
apiVersion: v1
kind: Namespace
metadata: {name: of-the-chart}
