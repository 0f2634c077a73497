source:
  query: |
    with recent as (select year, amount from shop.sales where year >= 2020)
    select year, sum(amount) as amount from recent group by year
inherit: none
columns: {year: integer, amount: "decimal(18,2)"}
target: {table: shop.yearly, mode: overwrite, where: year >= 2020}
