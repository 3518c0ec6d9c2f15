apiVersion: agent.example.com/v1
kind: Greeting
metadata: {name: standard}
spec: {text: Welcome}
