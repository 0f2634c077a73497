"""Two nights of a small project: what each release is given to load, so that it stores all that it can."""

import json

ORDERS = "Order ID,Customer,Ordered,Amount\n"
CUSTOMERS = "id,name,updated\n"

JOBS = {
    "orders": """\
source: {files: in/orders/*.csv}
columns:
  order_id: {type: integer, required: true}
  ordered: {type: date, format: "%d/%m/%Y"}
  amount: {type: "decimal(8,2)", min: 0}
target: sales.orders
""",
    "events": """\
source: {files: in/events/*.jsonl}
flatten: {explode: detail.items}
target: events
""",
    "customers": """\
source: {files: in/customers/*.csv}
columns: {id: integer, updated: date}
target: {table: customers, mode: merge, key: id, order_by: updated}
""",
    "first_seen": """\
source: {files: in/customers/*.csv}
target: {table: first_seen, mode: insert_new, key: id}
""",
    "members": """\
source: {files: in/members.csv}
target: {table: members, mode: merge, key: id, on_missing: delete}
""",
    "prices": """\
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
""",
    "stock": """\
source: {files: in/stock/*.csv}
target: {table: stock, mode: overwrite, partition_by: site}
""",
    "log": """\
source: {files: in/log.csv, on_change: append}
target: log
""",
    "visits": """\
source: {files: in/visits/*.csv}
target: [visits, archive.visits]
""",
    "order_feed": """\
source: {table: "{{ ref('orders') }}", watermark: ordered}
columns: {amount: {max: 50}}
target: order_feed
""",
    "customer_feed": """\
source: {table: "{{ ref('customers') }}", watermark: updated}
target: {table: customer_feed, mode: merge, key: id, order_by: updated}
""",
    "returns": """\
source: {files: in/returns/*.csv}
columns: {order_id: integer}
target: returns
rejects: {max_percent: 0}
""",
    "late_returns": """\
source:
  query: select order_id from {{ ref('returns') }} where order_id > {{ var('after') }}
target: {table: late_returns, mode: overwrite}
""",
}

METADATA = [{"tableName": "parts", "columnName": "id", "physicalDataType": "INTEGER", "isPK": True}]

FIRST_NIGHT = {
    "loadstone.yml": "name: shop\nvars: {after: 0}\n",
    **{f"jobs/{name}.yml": text for name, text in JOBS.items()},
    "in/orders/1.csv": ORDERS + "1,Zoë,30/01/2026,10.50\n2,O'Neil,30/01/2026,twelve\n",
    "in/events/1.jsonl": '{"id": 1, "detail": {"kind": "cart", "items": [{"sku": "A1"}, {"sku": "B2"}]}}\n',
    "in/customers/1.csv": CUSTOMERS + "1,Zoë,2026-01-01\n2,O'Neil,2026-01-02\n",
    "in/members.csv": "id,level\n1,gold\n2,tin\n",
    "in/prices.csv": "sku;price\nA-1;2,50\nB-2;120,00\nC-3;n/a\nD-4;-1,00\nZ-0;1,00\n",
    "in/stock/1.csv": "site,sku,On Hand\nnorth,A1,5\nsouth,A1,7\n",
    "in/log.csv": "id,note\n1,opened\n",
    "in/visits/1.csv": "id,page\n1,home\n",
    "in/returns/1.csv": "order_id\n1\n",
    "in/parts/1.csv": "id,name\n1,bolt\n2,nut,spare\n3,washer\n",
    "delivery/parts.csv": "id\n1\ntwo\n",
    "delivery/parts.json": json.dumps(METADATA) + "\n",
}

SECOND_NIGHT = {
    "in/orders/2.csv": ORDERS + "3,Ann,31/01/2026,7.00\n4,Bo,31/01/2026,99.00\n",
    "in/customers/2.csv": CUSTOMERS + "2,O'Neill,2026-01-03\n3,Ann,2026-01-03\nfour,Bo,2026-01-03\n",
    "in/log.csv": "id,note\n2,closed\n",
    "in/returns/2.csv": "order_id\n3\nfour\n",
}

LOAD = "load in/parts --into parts"

# Files to deliver, then command lines with their exit codes. `returns` fails in the last run.
HISTORY = [
    (FIRST_NIGHT, {"infer stock events": 0, "run": 0, LOAD: 0}),
    (
        SECOND_NIGHT,
        {
            "profile delivery/parts.csv --save": 0,
            "validate delivery/parts.csv --metadata delivery/parts.json --save": 1,
            "run --vars '{after: 1}'": 1,
        },
    ),
]
