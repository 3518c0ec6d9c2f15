apiVersion: devstack/v1
description: One node, a throwaway etcd, and CoreDNS serving devstack.test from it
etcd:
  enabled: true
