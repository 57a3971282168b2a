default:
  port: 8000
  workers: 1
web:
  workers: 4
