source: {files: in/orders/*.csv}
columns:
  order_id: {type: integer, required: true}
  ordered: {type: date, format: "%d/%m/%Y"}
  amount: {type: "decimal(8,2)", min: 0}
target: sales.orders
