app:
  port: 80
  db_password: only-a-sample
