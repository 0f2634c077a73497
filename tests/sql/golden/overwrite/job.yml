description: A whole table, with a guessed double and hooks.
source: {files: rates.csv}
pre_sql: delete from shop.audit where day < current_date
post_sql: insert into shop.audit (day) select current_date
target: {table: shop.rates, mode: overwrite}
