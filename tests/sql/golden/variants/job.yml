source: {files: orders.jsonl}
flatten: {explode: [lines, lines.lots], keep: false}
columns:
  first_tag: {from: 'who."odd.key"[0]'}
target: {table: shop.lots}
