source:
  query: select order_id from {{ ref('returns') }} where order_id > {{ var('after') }}
target: {table: late_returns, mode: overwrite}
