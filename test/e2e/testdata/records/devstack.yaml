apiVersion: devstack/v1
etcd:
  keys:
    /config/mode: dev
    /config/blob: {from: blob}
  keyFiles: [keys.yaml]
dns:
  zones: [devstack.test, other.test, 192.0.2.0/24, "2001:db8::/32"]
  records:
    - {name: seeded, type: A, values: [192.0.2.100, 192.0.2.101], ttl: 60}
    - {name: "*.apps", type: A, values: [192.0.2.80]}
    - {name: "*.apps", type: TXT, values: ["{{ .Name }} {$$HOME}"]}
    - {name: "*.deep.apps", type: AAAA, values: ["2001:db8::80"]}
    - {name: declared.apps, type: A, values: [192.0.2.81]}
    - {name: "*.other.test", type: CNAME, values: [seeded]}
  corefile: |
    extra.test:53 {
        hosts {
            192.0.2.200 static.extra.test
        }
    }
workloads:
  client:
    needs: [etcd]
    headless: {image: "${DEVSTACK_TEST_TOOLS_IMAGE:-debian:12-slim}", command: [sleep, "3600"], ready: {exec: ["true"]}}
