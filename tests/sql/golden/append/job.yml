description: Every type and every check, appended from files.
source: {files: in/*.csv, thousands: ",", partial_load: true}
inherit: none
columns:
  id: {type: bigint, required: true, unique: true}
  code: {type: varchar(8), pattern: "[A-Z]{2}[0-9]+"}
  size: {accepted: [S, M, L]}
  qty: {type: smallint, min: 1, max: 99}
  price: decimal(12,2)
  weight: {type: double, validate: false}
  active: boolean
  ordered: {type: date, from: Order Date, format: "%d/%m/%Y"}
  opens: time
  packed_at: timestamp
  sent_at: timestamptz
  extra: variant
  total: {type: "decimal(14,2)", sql: qty * price, check: total < 1000, on_fail: warn}
  season: {value: it's summer}
filter: qty > 0
checks:
  not_in_future: ordered <= current_date
target: {table: shop.orders}
