source: {files: items.csv}
inherit: none
columns: {sku: varchar(20), name: text, changed: timestamp}
target: {table: shop.items, mode: merge, key: [sku], order_by: [changed], on_missing: delete}
