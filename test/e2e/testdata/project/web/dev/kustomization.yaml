resources: [../base]
namePrefix: dev-
