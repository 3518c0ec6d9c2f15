apiVersion: devstack/v1
description: The default stack with its control plane's store in memory, which does not survive a stop or a restart
extends: [default]
cluster:
  inMemory: true
