apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: seed, image: e2e-app, args: [get, "http://store-0.store.data:8080/notes?add=seed"]}
