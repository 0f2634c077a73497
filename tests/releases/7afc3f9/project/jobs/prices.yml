description: The price list, replaced whole.
tags: [daily, finance]
source: {files: in/prices.csv, separator: ";", decimal: ",", null_values: [n/a, ""]}
columns:
  sku: {type: varchar(8), pattern: "[A-Z][0-9]+"}
  price: {type: "decimal(8,2)", max: 100, on_fail: warn}
  cents: {type: integer, sql: round(price * 100)}
  currency: {value: EUR}
  note: {type: text, value: null}
rules: [{action: replace, column: sku, args: ["-", ""]}]
filter: sku <> 'Z0'
checks: {is_positive: price > 0}
target: {table: prices, mode: overwrite}
rejects: {table: bad_prices, max_percent: 50}
