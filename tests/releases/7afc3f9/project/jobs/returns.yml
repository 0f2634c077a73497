source: {files: in/returns/*.csv}
columns: {order_id: integer}
target: returns
rejects: {max_percent: 0}
