# Written by `loadstone infer`. Edit it and commit it: inferring again only adds columns.
version: 1
inferred_at: 2026-12-29T03:54:31Z
columns:
  id: bigint
  detail: variant
  detail_kind: {type: text, from: detail.kind, seen: {text: 1}}
  detail_items_index: {type: bigint, from: 'detail.items[*]', index: true}
  detail_items_sku: {type: text, from: 'detail.items[*].sku', seen: {text: 2}}
