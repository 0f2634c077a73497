source: {files: in/customers/*.csv}
columns: {id: integer, updated: date}
target: {table: customers, mode: merge, key: id, order_by: updated}
