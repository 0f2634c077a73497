source: {files: stock.csv}
inherit: none
columns: {site: varchar(10), day: date, qty: integer}
target: {table: shop.stock, mode: overwrite, partition_by: [site, day]}
