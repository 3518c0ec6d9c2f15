greeting: from the file
podLabels:
  app.example.com/teamName: Red
  fromFile: "yes"
