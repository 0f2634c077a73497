source: {table: "{{ ref('orders') }}", watermark: ordered}
columns: {amount: {max: 50}}
target: order_feed
