apiVersion: apis.kcp.io/v1alpha1
kind: APIBinding
metadata: {name: widgets}
spec:
  reference:
    export: {path: "root:platform", name: widgets}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: first}
spec: {colour: blue}
