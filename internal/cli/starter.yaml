# `devstack up` in this folder makes the stack, and `devstack profile validate` checks this file.
# For completion in an editor, run `devstack profile schema > devstack.schema.json` and make this the first line:
#   "# yaml-language-server: $schema=devstack.schema.json"
apiVersion: devstack/v1
name: NAME

# One node, etcd and DNS. `devstack profile ls` shows the others, such as kcp and multinode.
extends: [default]

# Each workload has one of manifests, kustomize, helm and headless. Images come from your container engine.
workloads:
#  app:
#    manifests: [./k8s]
#    needs: [etcd]
#    expose:
#      APP_ADDR: {service: app, port: 80}   # `devstack env` gives APP_ADDR=127.0.0.1:PORT

# up and reset succeed only once these pass.
checks:
#  app-answers: {http: "http://{{env APP_ADDR}}/healthz"}
