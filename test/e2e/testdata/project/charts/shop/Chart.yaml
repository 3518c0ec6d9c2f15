apiVersion: v2
name: shop
version: 1.0.0
dependencies:
  - {name: labels, version: 1.0.0, repository: "file://../labels"}
