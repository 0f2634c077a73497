# Written by `loadstone infer`. Edit it and commit it: inferring again only adds columns.
version: 1
inferred_at: 2026-12-29T03:54:31Z
columns:
  site: text
  sku: text
  on_hand: {type: bigint, from: On Hand}
