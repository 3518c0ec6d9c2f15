apiVersion: devstack/v1
description: The default stack on a control plane and three workers
cluster:
  workers: 3
