apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {version: {{ .Chart.Version }}}
{{- if .Values.widget }}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: {{ .Values.widget }}}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-hook
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: {{ .Values.policy | default "before-hook-creation" }}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: hook}}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers: [{name: hook, image: {{ .Values.image | default "e2e-app" | quote }}, args: {{ toJson .Values.hook }}}]
{{- end }}
