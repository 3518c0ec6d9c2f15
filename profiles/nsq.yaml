apiVersion: devstack/v1
description: Three nsqlookupd and three nsqd, spread over three workers
extends: [multinode]

# Both programs would advertise their bare pod name, which no other pod can resolve.
workloads:
  nsqlookupd:
    namespace: nsq
    headless:
      image: nsqio/nsq:v1.3.0
      replicas: 3
      command: [/nsqlookupd, "-broadcast-address={{self}}"]
      ports: {tcp: 4160, http: 4161}
      ready: {http: /ping, port: http}
  nsqd:
    namespace: nsq
    # An nsqd that misses a lookupd when it starts tries again only after 15 s.
    needs: [nsqlookupd]
    headless:
      image: nsqio/nsq:v1.3.0
      replicas: 3
      command:
        - /nsqd
        - -data-path=/data
        - "-broadcast-address={{self}}"
        - "-lookupd-tcp-address={{each nsqlookupd}}:4160"
      ports: {tcp: 4150, http: 4151}
      scratch: [/data]
      ready: {http: /ping, port: http}
    expose:
      NSQD_ADDRS: {port: tcp, perReplica: true}
      NSQD_HTTP_ADDRS: {port: http, perReplica: true}

checks:
  # /ping says nothing about registration.
  nsqd-registered:
    workload: nsqlookupd
    port: http
    path: /nodes
    contains: ['"broadcast_address":"{{each nsqd}}"']
