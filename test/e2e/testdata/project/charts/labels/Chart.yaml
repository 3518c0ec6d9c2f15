apiVersion: v2
name: labels
version: 1.0.0
type: library
