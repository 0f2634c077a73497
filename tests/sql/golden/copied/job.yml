source: {connection: shop, table: public.payments, watermark: id}
inherit: none
columns: {id: bigint, amount: "decimal(10,2)"}
target: payments
