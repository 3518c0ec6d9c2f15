{{- define "labels.pod" -}}
app: shop
{{ toYaml .Values.podLabels }}
{{- end }}
