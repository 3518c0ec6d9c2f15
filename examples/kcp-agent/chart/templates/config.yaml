{{- if eq .Values.part "config" }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: greetings.agent.example.com}
spec:
  group: agent.example.com
  names: {kind: Greeting, plural: greetings}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {text: {type: string}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}"}
rules: [{apiGroups: [agent.example.com], resources: [greetings], verbs: [get]}]
---
{{ include "binding" . }}
{{- end }}
