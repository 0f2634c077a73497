source: {table: "{{ ref('customers') }}", watermark: updated}
target: {table: customer_feed, mode: merge, key: id, order_by: updated}
