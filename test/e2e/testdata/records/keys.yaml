/config/version: 1.30
