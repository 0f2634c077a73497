source: {table: raw.events, watermark: id}
inherit: none
columns: {id: bigint, kind: varchar(10)}
target:
  - {table: shop.events, mode: insert_new, key: [id]}
  - {table: archive.events, mode: insert_new, key: [id]}
