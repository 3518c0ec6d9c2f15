# Before its CRD, its namespace and its webhook, on purpose.
apiVersion: example.com/v1
kind: Widget
metadata: {name: first}
