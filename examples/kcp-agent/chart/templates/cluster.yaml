{{- if eq .Values.part "cluster" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}"}
spec:
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
    spec:
      containers:
        - name: agent
          image: "{{ .Values.image }}"
          args: [-kubeconfig=/kcp/kubeconfig, "-type={{ .Values.type }}", -name=pod]
          volumeMounts: [{name: kcp, mountPath: /kcp}]
      volumes: [{name: kcp, secret: {secretName: "{{ .Values.secret }}"}}]
{{- end }}
