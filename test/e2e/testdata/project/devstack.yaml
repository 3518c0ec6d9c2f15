apiVersion: devstack/v1
workloads:
  store:
    namespace: data
    headless:
      image: e2e-app
      replicas: 2
      args: [serve, "self={{self}}", "peer={{each store}}", "$(POD_NAME) $(echo {{self}}) $$(POD_NAME)"]
      env: {PASSWORD: "${E2E_PASSWORD}", PEERS: "{{each store}}:8080", A_URL: "http://$(PEERS)"}
      ports: {http: 8080}
      udpPorts: {gossip: 7946}
      files:
        /etc/store.conf: {text: "me {{self}}\npeer {{each store}}"}
        /etc/as-it-is: {from: ./as it is.txt}
      scratch: [/data]
      resources: {requests: {cpu: 10m}, limits: {memory: 64Mi}}
      ready: {http: /notes}
      live: {port: http}
    expose: {STORES: {perReplica: true}}
  seed:
    manifests: [./seed]
    needs: [store]
  operator:
    namespace: widgets
    manifests: [./operator]
    reset: false
  web:
    kustomize: ./web/dev
    needs: [etcd]
    expose: {WEB_ADDR: {service: dev-web, port: 80}}
    wait: [{for: condition=Available, object: deploy/dev-web}]
  shop:
    namespace: shop
    needs: [seed]
    helm:
      chart: ./charts/shop
      valuesFiles: [./shop-values.yaml]
      values:
        podLabels: {app.example.com/teamName: Blue}
        version: 1.30
        dropped: null
    expose: {SHOP_ADDR: {}}
checks:
  web-answers: {http: "http://{{env WEB_ADDR}}/file/version", contains: [v]}
  stores-listen: {tcp: "{{env STORES}}"}
  store-srv: {dns: _http._tcp.store.data.svc.cluster.local, type: SRV, contains: ["8080 {{each store}}"]}
  know-themselves: {workload: store, path: /args, contains: ["self={{self}}", "peer={{each store}}"]}
  from-the-host: {exec: [./check.sh, "{{env SHOP_ADDR}}"], contains: [agrees]}
