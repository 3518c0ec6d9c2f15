{{- if eq .Values.part "types" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}"}
rules: [{apiGroups: [tenancy.kcp.io], resources: [workspacetypes], verbs: [get, initialize]}]
---
{{ include "binding" . }}
{{- end }}
