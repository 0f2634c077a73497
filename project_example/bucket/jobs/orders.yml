source:
  connection: vendor
  files: s3://drop/orders/*.csv
columns:
  id: {type: integer, required: true}
  day: {type: date, format: "%d/%m/%Y"}
  amount: "decimal(10,2)"
target: {table: orders, mode: merge, key: [id], provenance: true}
