# What users' SQL means. Each expression is in DuckDB's SQL, with the value that it gives for each row of `inputs`.
# A query gives its column `v`, in any order. `~` is NULL.
#
# `compile` trusts a function or operator only in the forms that a row shows, and warns of any other.
# A column proves every value of its type. A constant proves only its like, such as any positive number.
#
#   differs    the dialects on which the values may be others, and how. `compile` warns there.
#   refused    the dialects for which it does not compile.
#   ambiguous  Another engine has the same words with another meaning, so the row proves nothing for a
#              project whose `dialect` is one of theirs. A list names the only ones that do.

inputs:
  k: {type: integer, values: [1, 2, 3, 4, 5, 6, 7]}
  i: {type: integer, values: [7, -7, 0, 25, 100, ~, 3]}
  j: {type: integer, values: [2, 2, 3, -4, 0, 1, ~]}
  n: {type: 'decimal(10,2)', values: [2.50, -2.50, 0.00, 1234.57, 0.05, ~, 3.50]}
  x: {type: double, values: [2.5, -3.5, 0, 2.675, 0.125, ~, 12345678.9]}
  y: {type: double, values: [7, -0.30000000000000004, 0, 1e16, 1.5e-5, 0.0001, 12345678.9]}
  b: {type: boolean, values: [true, true, false, false, true, ~, ~]}
  c: {type: boolean, values: [true, false, false, ~, ~, true, ~]}
  s: {type: text, values: ['Hello, World', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']}
  u: {type: text, values: [World, 'É', '', a, A, x, ~]}
  g: {type: text, values: [12, 1.5, 0, ' -7 ', -2.55, ~, 007]}
  p: {type: text, values: [12, 1.5, '', ' -7 ', abc, ~, 2.5]}
  q: {type: text, values: [2024-01-07, 20240107, '', '01/02/2024', '2024/01/07', ~, 2024-13-01]}
  d: {type: date, values: [2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, ~, 2021-01-03]}
  e: {type: date, values: [2024-02-01, 2024-02-29, 2022-12-31, 2025-01-05, 1970-03-01, 2024-01-01, ~]}
  h: {type: time, values: ['00:00:00', '11:59:59.5', '12:00:00', '23:59:59', '06:30:00', ~, '18:00:00']}
  t: {type: timestamp, values: ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']}
  z: {type: timestamptz, values: ['2024-01-31 10:00:00+00:00', '2024-03-01 00:00:00+00:00', '2022-12-31 23:30:00+00:00', '2024-07-01 02:15:00.25+00:00', '2000-01-01 00:00:00+00:00', ~, '2021-01-03 01:00:00+00:00']}
  o: {type: text, values: ['{"a": "x", "l": [1, 2]}', '{"a": 1}', '{}', '{"a": null}', '{"A": "é"}', ~, '{"a": true}']}
  v: {type: variant, values: ['{"a": "x", "b": {"c": 2}}', '{"a": 1}', '{}', '{"a": null}', '{"A": "é"}', ~, '{"a": true}']}

arithmetic:
  i + j: [9, -5, 3, 21, 100, ~, ~]
  n + x: [5.0, -6.0, 0.0, 1237.245, 0.175, ~, 12345682.4]
  x + n: [5.0, -6.0, 0.0, 1237.245, 0.175, ~, 12345682.4]
  i + 1: [8, -6, 1, 26, 101, ~, 4]
  i - j: [5, -9, -3, 29, 100, ~, ~]
  n - x: [0.0, 1.0, 0.0, 1231.895, -0.075, ~, -12345675.4]
  x - n: [0.0, -1.0, 0.0, -1231.895, 0.075, ~, 12345675.4]
  i * j: [14, -14, 0, -100, 0, ~, ~]
  n * x: [6.25, 8.75, 0.0, 3302.4747499999994, 0.00625, ~, 43209876.15]
  x * n: [6.25, 8.75, 0.0, 3302.4747499999994, 0.00625, ~, 43209876.15]
  n * n: [6.2500, 6.2500, 0.0000, 1524163.0849, 0.0025, ~, 12.2500]
  "-i": [-7, 7, 0, -25, -100, ~, -3]
  "-n": [-2.50, 2.50, 0.00, -1234.57, -0.05, ~, -3.50]
  "-x": [-2.5, 3.5, -0.0, -2.675, -0.125, ~, -12345678.9]
  i / j: {gives: [3.5, -3.5, 0.0, -6.25, ~, ~, ~], ambiguous: true}
  n / j: {gives: [1.25, -1.25, 0.0, -308.6425, ~, ~, ~], ambiguous: true}
  x / n: [1.0, 1.4, ~, 0.002166746316531262, 2.5, ~, 3527336.8285714285]
  j / x: [0.8, -0.5714285714285714, ~, -1.4953271028037385, 0.0, ~, ~]
  i / 2: {gives: [3.5, -3.5, 0.0, 12.5, 50.0, ~, 1.5], ambiguous: true}
  1 / 3 * 1e6:
    gives: [333333.3333333333, 333333.3333333333, 333333.3333333333, 333333.3333333333, 333333.3333333333, 333333.3333333333, 333333.3333333333]
    ambiguous: true
  i / 0: {gives: [~, ~, ~, ~, ~, ~, ~], ambiguous: true}
  i // j: [3, -3, 0, -6, ~, ~, ~]
  n // j: [1.25, -1.25, 0.0, -308.6425, ~, ~, ~]
  x // n: [1.0, 1.4, ~, 0.002166746316531262, 2.5, ~, 3527336.8285714285]
  j // x: [0.8, -0.5714285714285714, ~, -1.4953271028037385, 0.0, ~, ~]
  1999999 // 2000000: [0, 0, 0, 0, 0, 0, 0]
  i % j: [1, -1, 0, 1, ~, ~, ~]
  mod(i, 3): [1, -1, 0, 1, 1, ~, 0]
  10 * mod(i + 1, j + 1): [20, 0, 10, 20, 0, ~, ~]
  100 / mod(i, 4): [33.333333333333336, -33.333333333333336, ~, 100.0, ~, ~, 33.333333333333336]
  "-(i // 2) * 2": [-6, 6, 0, -24, -100, ~, -2]
  n % j: [0.50, -0.50, 0.00, 2.57, ~, ~, ~]
  j % n: [2.00, 2.00, ~, -4.00, 0.00, ~, ~]
  x % 2:
    gives: [0.5, -1.5, 0.0, 0.6749999999999998, 0.125, ~, 0.900000000372529]
    differs: {synapse and azuresql: 'it has no remainder of doubles, and the last digits of the one that is computed may differ'}
  j % x:
    gives: [2.0, 2.0, ~, -1.3250000000000002, 0.0, ~, ~]
    differs: {synapse and azuresql: 'it has no remainder of doubles, and the last digits of the one that is computed may differ'}
  abs(i): [7, 7, 0, 25, 100, ~, 3]
  abs(n): [2.50, 2.50, 0.00, 1234.57, 0.05, ~, 3.50]
  abs(x): [2.5, 3.5, 0.0, 2.675, 0.125, ~, 12345678.9]
  sign(i): [1, -1, 0, 1, 1, ~, 1]
  sign(n): [1, -1, 0, 1, 1, ~, 1]
  sign(x): [1, -1, 0, 1, 1, ~, 1]
  round(i): [7, -7, 0, 25, 100, ~, 3]
  round(n): [3, -3, 0, 1235, 0, ~, 4]
  round(x): [3.0, -4.0, 0.0, 3.0, 0.0, ~, 12345679.0]
  round(n, 1): [2.5, -2.5, 0.0, 1234.6, 0.1, ~, 3.5]
  round(x, 2): [2.5, -3.5, 0.0, 2.67, 0.13, ~, 12345678.9]
  round(i, 2): [7, -7, 0, 25, 100, ~, 3]
  round(n, 0): [3, -3, 0, 1235, 0, ~, 4]
  round(x, 0): [3.0, -4.0, 0.0, 3.0, 0.0, ~, 12345679.0]
  round(i, -1): [10, -10, 0, 30, 100, ~, 0]
  round(n, -2): [0, 0, 0, 1200, 0, ~, 0]
  round(i / 3, 2): [2.33, -2.33, 0.0, 8.33, 33.33, ~, 1.0]
  floor(i): [7.0, -7.0, 0.0, 25.0, 100.0, ~, 3.0]
  floor(n): [2, -3, 0, 1234, 0, ~, 3]
  floor(x): [2.0, -4.0, 0.0, 2.0, 0.0, ~, 12345678.0]
  ceil(i): [7.0, -7.0, 0.0, 25.0, 100.0, ~, 3.0]
  ceil(n): [3, -2, 0, 1235, 1, ~, 4]
  ceiling(x): [3.0, -3.0, 0.0, 3.0, 1.0, ~, 12345679.0]
  trunc(i): [7, -7, 0, 25, 100, ~, 3]
  trunc(n): [2, -2, 0, 1234, 0, ~, 3]
  trunc(x): [2.0, -3.0, 0.0, 2.0, 0.0, ~, 12345678.0]
  power(i, 2): [49.0, 49.0, 0.0, 625.0, 10000.0, ~, 9.0]
  power(2, j): {gives: [4.0, 4.0, 8.0, 0.0625, 1.0, 2.0, ~], ambiguous: true}
  n ** 2: [6.25, 6.25, 0.0, 1524163.0849, 0.0025000000000000005, ~, 12.25]
  power(x, 3): [15.625, -42.875, 0.0, 19.141296874999995, 0.001953125, ~, 1.8816763717891551e+21]
  power(k, n / 1000): [1.0, 0.9982686325973925, 1.0, 5.5371361651804705, 1.0000804751335715, ~, 1.0068339309828749]
  power(k, j * 0.5): [1.0, 2.0, 5.196152422706632, 0.0625, 1.0, 2.449489742783178, ~]
  sqrt(k): [1.0, 1.4142135623730951, 1.7320508075688772, 2.0, 2.23606797749979, 2.449489742783178, 2.6457513110645907]
  sqrt(abs(n)):
    [1.5811388300841898, 1.5811388300841898, 0.0, 35.13644831225831, 0.22360679774997896, ~, 1.8708286933869707]
  sqrt(abs(x)):
    [1.5811388300841898, 1.8708286933869707, 0.0, 1.6355427233796125, 0.3535533905932738, ~, 3513.6418286444623]
  pi():
    [3.141592653589793, 3.141592653589793, 3.141592653589793, 3.141592653589793, 3.141592653589793, 3.141592653589793, 3.141592653589793]
  exp(j): [7.38905609893065, 7.38905609893065, 20.085536923187668, 0.01831563888873418, 1.0, 2.718281828459045, ~]
  exp(j * 0.5):
    [2.718281828459045, 2.718281828459045, 4.4816890703380645, 0.1353352832366127, 1.0, 1.6487212707001282, ~]
  exp(j / 2): [2.718281828459045, 2.718281828459045, 4.4816890703380645, 0.1353352832366127, 1.0, 1.6487212707001282, ~]
  ln(k):
    [0.0, 0.6931471805599453, 1.0986122886681098, 1.3862943611198906, 1.6094379124341003, 1.791759469228055, 1.9459101490553132]
  ln(abs(n) + 1):
    [1.252762968495368, 1.252762968495368, 0.0, 7.119287681047501, 0.04879016416943205, ~, 1.5040773967762742]
  ln(abs(x) + 1):
    [1.252762968495368, 1.5040773967762742, 0.0, 1.3015531326648, 0.11778303565638346, ~, 16.32881675417397]
  log(k * 100):
    [2.0, 2.3010299956639813, 2.4771212547196626, 2.6020599913279625, 2.6989700043360187, 2.7781512503836434, 2.845098040014257]
  log(abs(n) + 1):
    [0.5440680443502757, 0.5440680443502757, 0.0, 3.0918673549607276, 0.021189299069938092, ~, 0.6532125137753437]
  log(abs(x) + 1):
    [0.5440680443502757, 0.6532125137753437, 0.0, 0.5652573434202137, 0.05115252244738129, ~, 7.091515012347123]
  log10(k):
    [0.0, 0.3010299956639812, 0.47712125471966244, 0.6020599913279624, 0.6989700043360189, 0.7781512503836436, 0.8450980400142568]
  log2(k / 2): [-1.0, 0.0, 0.5849625007211562, 1.0, 1.3219280948873624, 1.584962500721156, 1.8073549220576042]
  log(k + 1, abs(n) + 1):
    [1.8073549220576042, 1.1403139955899648, 0.0, 4.4234621454147, 0.027230309094139933, ~, 0.7233083338141042]
  round(9.6): [10, 10, 10, 10, 10, 10, 10]
  round(cast(k * 0.1 + 9.2 as decimal(2, 1))): [9, 9, 10, 10, 10, 10, 10]

comparisons:
  i = j: [false, false, false, false, false, ~, ~]
  i <> j: [true, true, true, true, true, ~, ~]
  n < i: [true, false, false, false, true, ~, false]
  x <= n: [true, true, true, true, false, ~, false]
  i > x: [true, false, false, true, true, ~, false]
  i >= 0: [true, false, true, true, true, ~, true]
  s = u: [false, false, true, false, false, ~, ~]
  s <> u: [true, true, false, true, true, ~, ~]
  s = 'a': [false, false, false, false, false, ~, false]
  s = 'hello, world': [false, false, false, false, false, ~, false]
  s = '': [false, false, true, false, false, ~, false]
  s < u: [true, true, false, false, true, ~, ~]
  s >= 'a': [false, true, false, true, false, ~, true]
  d = e: [false, true, false, false, false, ~, ~]
  d < t: [true, true, false, false, true, ~, true]
  t >= z: [true, false, true, true, false, ~, true]
  d <= z: [true, true, false, false, true, ~, true]
  d > '2024-01-31': [false, true, false, true, false, ~, false]
  t < '2024-02-01': [true, false, true, false, true, ~, true]
  "t > '2024-01-31T09:00:00'": [true, true, false, true, false, ~, false]
  "z >= '2024-01-31 10:00:00'": [true, true, false, true, false, ~, false]
  b = c: [true, false, true, ~, ~, ~, ~]
  b = true: [true, true, false, false, true, ~, ~]
  "h < '12:00:00'": [true, true, false, false, true, ~, false]
  h = h: [true, true, true, true, true, ~, true]
  i in (7, 0, null): [true, ~, true, ~, ~, ~, ~]
  i not in (7, j): [false, true, true, true, true, ~, ~]
  s in ('a', 'HELLO, WORLD', ''): [false, false, true, false, false, ~, false]
  d in ('2024-01-31', e): [true, true, false, false, false, ~, ~]
  i between 0 and 25: [true, false, true, true, false, ~, true]
  n not between -1 and j: [true, true, false, true, true, ~, ~]
  s between 'A' and 'a': [true, false, false, false, false, ~, false]
  d between '2024-01-01' and e: [true, true, false, true, false, ~, false]
  i is null: [false, false, false, false, false, true, false]
  s is not null: [true, true, true, true, true, false, true]
  i is distinct from j: [true, true, true, true, true, true, true]
  s is not distinct from u: [false, false, true, false, false, false, false]
  b and c: [true, false, false, false, ~, ~, ~]
  b or c: [true, true, false, ~, true, true, ~]
  not b: [false, false, true, true, false, ~, ~]
  b is true: [true, true, false, false, true, false, false]
  b is not false: [true, true, false, false, true, true, true]

choices:
  coalesce(i, j, 0): [7, -7, 0, 25, 100, 1, 3]
  coalesce(n, x): [2.5, -2.5, 0.0, 1234.57, 0.05, ~, 3.5]
  ifnull(s, u): ['Hello, World', 'straße é', '', 'a ', ' 50%_[x]\y', x, 'a😀b,c']
  coalesce(d, '2000-01-01'): [2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, 2000-01-01, 2021-01-03]
  coalesce(t, d):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
  coalesce(z, z):
    ['2024-01-31 10:00:00+00', '2024-03-01 00:00:00+00', '2022-12-31 23:30:00+00', '2024-07-01 02:15:00.25+00', '2000-01-01 00:00:00+00', ~, '2021-01-03 01:00:00+00']
  coalesce(b, false): [true, true, false, false, true, false, false]
  coalesce(h, h): ['00:00:00', '11:59:59.5', '12:00:00', '23:59:59', '06:30:00', ~, '18:00:00']
  nullif(i, 0): [7, -7, ~, 25, 100, ~, 3]
  nullif(s, ''): ['Hello, World', 'straße é', ~, 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  nullif(s, u): ['Hello, World', 'straße é', ~, 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  case when i > 0 then 'plus' when i < 0 then 'minus' else s end: [plus, minus, '', plus, plus, ~, plus]
  case when b then n end: [2.50, -2.50, ~, ~, 0.05, ~, ~]
  case j when 2 then i when 3 then 0 end: [7, -7, 0, ~, ~, ~, ~]
  case s when 'a' then 1 when '' then 2 else 3 end: [3, 3, 2, 3, 3, 3, 3]
  if(i > j, d, e): [2024-01-31, 2024-02-29, 2022-12-31, 2024-12-30, 1969-12-31, 2024-01-01, ~]
  greatest(i, j): [7, 2, 3, 25, 100, 1, 3]
  least(i, j, n): [2.00, -7.00, 0.00, -4.00, 0.00, 1.00, 3.00]
  greatest(x, 0): [2.5, 0.0, 0.0, 2.675, 0.125, 0.0, 12345678.9]
  greatest(d, e): [2024-02-01, 2024-02-29, 2023-01-01, 2025-01-05, 1970-03-01, 2024-01-01, 2021-01-03]
  greatest(t, d):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-12-30 00:00:00', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
  least(z, z):
    ['2024-01-31 10:00:00+00', '2024-03-01 00:00:00+00', '2022-12-31 23:30:00+00', '2024-07-01 02:15:00.25+00', '2000-01-01 00:00:00+00', ~, '2021-01-03 01:00:00+00']
  least(t, t):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
  least(s, u): ['Hello, World', 'straße é', '', a, ' 50%_[x]\y', x, 'a😀b,c']
  greatest(i, null): [7, -7, 0, 25, 100, ~, 3]

casts:
  cast(i as bigint): [7, -7, 0, 25, 100, ~, 3]
  cast(n as bigint): {gives: [3, -3, 0, 1235, 0, ~, 4], ambiguous: true}
  cast(x as bigint): {gives: [2, -4, 0, 3, 0, ~, 12345679], ambiguous: true}
  cast(j as smallint): [2, 2, 3, -4, 0, 1, ~]
  cast(i as integer): [7, -7, 0, 25, 100, ~, 3]
  cast(n as integer): {gives: [3, -3, 0, 1235, 0, ~, 4], ambiguous: true}
  cast(1.5 as int): {gives: [2, 2, 2, 2, 2, 2, 2], ambiguous: true}
  cast(x as integer): {gives: [2, -4, 0, 3, 0, ~, 12345679], ambiguous: true}
  cast(i / 2 as integer): {gives: [4, -4, 0, 12, 50, ~, 2], ambiguous: true}
  cast(b as integer): [1, 1, 0, 0, 1, ~, ~]
  cast(round(x) as integer): {gives: [3, -4, 0, 3, 0, ~, 12345679], ambiguous: true}
  cast(i as decimal(12, 2)): [7.00, -7.00, 0.00, 25.00, 100.00, ~, 3.00]
  cast(n as decimal(12, 1)): [2.5, -2.5, 0.0, 1234.6, 0.1, ~, 3.5]
  cast(x as decimal(12, 2)): [2.50, -3.50, 0.00, 2.68, 0.13, ~, 12345678.90]
  cast(i as double): [7.0, -7.0, 0.0, 25.0, 100.0, ~, 3.0]
  cast(n as double): [2.5, -2.5, 0.0, 1234.57, 0.05, ~, 3.5]
  cast(x as double): [2.5, -3.5, 0.0, 2.675, 0.125, ~, 12345678.9]
  cast(g as integer): {gives: [12, 2, 0, -7, -3, ~, 7], ambiguous: true}
  cast(g as bigint): {gives: [12, 2, 0, -7, -3, ~, 7], ambiguous: true}
  cast(g as decimal(12, 1)): [12.0, 1.5, 0.0, -7.0, -2.6, ~, 7.0]
  cast(g as double): [12.0, 1.5, 0.0, -7.0, -2.55, ~, 7.0]
  try_cast(p as integer): {gives: [12, 2, ~, -7, ~, ~, 3], ambiguous: true}
  try_cast(p as bigint): {gives: [12, 2, ~, -7, ~, ~, 3], ambiguous: true}
  try_cast(p as decimal(12, 1)): [12.0, 1.5, ~, -7.0, ~, ~, 2.5]
  try_cast(p as double): [12.0, 1.5, ~, -7.0, ~, ~, 2.5]
  try_cast(i as integer): [7, -7, 0, 25, 100, ~, 3]
  try_cast(n as integer): {gives: [3, -3, 0, 1235, 0, ~, 4], ambiguous: true}
  try_cast(n as decimal(12, 1)): [2.5, -2.5, 0.0, 1234.6, 0.1, ~, 3.5]
  try_cast(i as double): [7.0, -7.0, 0.0, 25.0, 100.0, ~, 3.0]
  try_cast(p as smallint): {gives: [12, 2, ~, -7, ~, ~, 3], ambiguous: true}
  cast(s as text): ['Hello, World', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  cast(i as text): [7, -7, 0, 25, 100, ~, 3]
  cast(n as text): [2.50, -2.50, 0.00, 1234.57, 0.05, ~, 3.50]
  cast(b as text): {gives: [true, true, false, false, true, ~, ~], ambiguous: true}
  cast(d as text): [2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, ~, 2021-01-03]
  cast(t as text):
    gives: ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
    ambiguous: true
  cast(z as text):
    gives: ['2024-01-31 10:00:00+00', '2024-03-01 00:00:00+00', '2022-12-31 23:30:00+00', '2024-07-01 02:15:00.25+00', '2000-01-01 00:00:00+00', ~, '2021-01-03 01:00:00+00']
    ambiguous: true
  cast(d + interval 1 day as text):
    gives: ['2024-02-01 00:00:00', '2024-03-01 00:00:00', '2023-01-02 00:00:00', '2024-12-31 00:00:00', '1970-01-01 00:00:00', ~, '2021-01-04 00:00:00']
    ambiguous: true
  cast(y as text): {gives: [7.0, -0.30000000000000004, 0.0, 1e+16, 1.5e-05, 0.0001, 12345678.9], ambiguous: true}
  cast(round(n, 1) as text):
    gives: [2.5, -2.5, 0.0, 1234.6, 0.1, ~, 3.5]
    differs: {synapse and azuresql: 'a computed decimal has another number of zeros at its end'}
  cast(d as date): [2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, ~, 2021-01-03]
  cast(t as date): [2024-01-31, 2024-02-29, 2023-01-01, 2024-07-01, 1999-12-31, ~, 2021-01-03]
  cast(z as date): [2024-01-31, 2024-03-01, 2022-12-31, 2024-07-01, 2000-01-01, ~, 2021-01-03]
  date(t): [2024-01-31, 2024-02-29, 2023-01-01, 2024-07-01, 1999-12-31, ~, 2021-01-03]
  cast(d as timestamp):
    ['2024-01-31 00:00:00', '2024-02-29 00:00:00', '2023-01-01 00:00:00', '2024-12-30 00:00:00', '1969-12-31 00:00:00', ~, '2021-01-03 00:00:00']
  cast(t as timestamp):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
  cast(z as timestamp):
    ['2024-01-31 10:00:00', '2024-03-01 00:00:00', '2022-12-31 23:30:00', '2024-07-01 02:15:00.25', '2000-01-01 00:00:00', ~, '2021-01-03 01:00:00']
  cast(t as timestamptz):
    ['2024-01-31 10:00:00+00', '2024-02-29 23:59:59.5+00', '2023-01-01 00:00:00+00', '2024-07-01 12:30:45.123456+00', '1999-12-31 13:05:09+00', ~, '2021-01-03 01:00:00+00']
  cast(d as timestamptz):
    ['2024-01-31 00:00:00+00', '2024-02-29 00:00:00+00', '2023-01-01 00:00:00+00', '2024-12-30 00:00:00+00', '1969-12-31 00:00:00+00', ~, '2021-01-03 00:00:00+00']
  date '2024-02-29': [2024-02-29, 2024-02-29, 2024-02-29, 2024-02-29, 2024-02-29, 2024-02-29, 2024-02-29]
  "timestamp '2024-02-29 10:00:00'":
    ['2024-02-29 10:00:00', '2024-02-29 10:00:00', '2024-02-29 10:00:00', '2024-02-29 10:00:00', '2024-02-29 10:00:00', '2024-02-29 10:00:00', '2024-02-29 10:00:00']
  "time '10:00:00'": ['10:00:00', '10:00:00', '10:00:00', '10:00:00', '10:00:00', '10:00:00', '10:00:00']
  cast(cast(d as text) as date): [2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, ~, 2021-01-03]
  cast(cast(t as text) as timestamp):
    gives: ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
    ambiguous: true
  try_cast(q as date): {gives: [2024-01-07, ~, ~, ~, 2024-01-07, ~, ~], ambiguous: true}
  try_cast(q as timestamp): {gives: ['2024-01-07 00:00:00', ~, ~, ~, '2024-01-07 00:00:00', ~, ~], ambiguous: true}
  cast(i as boolean): [true, true, false, true, true, ~, true]
  cast(9.6 as int):
    gives: [10, 10, 10, 10, 10, 10, 10]
    ambiguous: true
  try_cast(i * 1000 as smallint): [7000, -7000, 0, 25000, ~, ~, 3000]
  try_cast(k || '000000000' as integer):
    gives: [1000000000, 2000000000, ~, ~, ~, ~, ~]
    ambiguous: true
  cast(strftime(t, '%Y-%m-%d %H:%M:%S') as timestamp):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:59', '2023-01-01 00:00:00', '2024-07-01 12:30:45', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']

text:
  s || u: ['Hello, WorldWorld', 'straße éÉ', '', 'a a', ' 50%_[x]\yA', ~, ~]
  s || '-' || i: ['Hello, World-7', 'straße é--7', -0, 'a -25', ' 50%_[x]\y-100', ~, 'a😀b,c-3']
  d || '/' || n || b:
    ['2024-01-31/2.50true', '2024-02-29/-2.50true', '2023-01-01/0.00false', '2024-12-30/1234.57false', '1969-12-31/0.05true', ~, ~]
  t || '':
    gives: ['2024-01-31 10:00:00', '2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
    ambiguous: true
  y || '/' || z:
    gives: ['7.0/2024-01-31 10:00:00+00', '-0.30000000000000004/2024-03-01 00:00:00+00', '0.0/2022-12-31 23:30:00+00', '1e+16/2024-07-01 02:15:00.25+00', '1.5e-05/2000-01-01 00:00:00+00', ~, '12345678.9/2021-01-03 01:00:00+00']
    ambiguous: true
  concat_ws('|', y, t, b, z):
    gives: ['7.0|2024-01-31 10:00:00|true|2024-01-31 10:00:00+00', '-0.30000000000000004|2024-02-29 23:59:59.5|true|2024-03-01 00:00:00+00', '0.0|2023-01-01 00:00:00|false|2022-12-31 23:30:00+00', '1e+16|2024-07-01 12:30:45.123456|false|2024-07-01 02:15:00.25+00', '1.5e-05|1999-12-31 13:05:09|true|2000-01-01 00:00:00+00', 0.0001, '12345678.9|2021-01-03 01:00:00|2021-01-03 01:00:00+00']
    ambiguous: true
  concat(s, u): ['Hello, WorldWorld', 'straße éÉ', '', 'a a', ' 50%_[x]\yA', x, 'a😀b,c']
  concat(s, '-', i, null, d):
    ['Hello, World-72024-01-31', 'straße é--72024-02-29', -02023-01-01, 'a -252024-12-30', ' 50%_[x]\y-1001969-12-31', '-', 'a😀b,c-32021-01-03']
  concat_ws('-', s, u):
    gives: ['Hello, World-World', 'straße é-É', '-', 'a -a', ' 50%_[x]\y-A', x, 'a😀b,c']
    ambiguous: true
  concat_ws('', s, i, n, d):
    gives: ['Hello, World72.502024-01-31', 'straße é-7-2.502024-02-29', 00.002023-01-01, 'a 251234.572024-12-30', ' 50%_[x]\y1000.051969-12-31', '', 'a😀b,c33.502021-01-03']
    ambiguous: true
  concat_ws(', ', s): {gives: ['Hello, World', 'straße é', '', 'a ', ' 50%_[x]\y', '', 'a😀b,c'], ambiguous: true}
  length(s): {gives: [12, 8, 0, 2, 10, ~, 5], ambiguous: true}
  upper(s): ['HELLO, WORLD', 'STRAẞE É', '', 'A ', ' 50%_[X]\Y', ~, 'A😀B,C']
  lower(s): ['hello, world', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  trim(s): ['Hello, World', 'straße é', '', a, '50%_[x]\y', ~, 'a😀b,c']
  ltrim(s): ['Hello, World', 'straße é', '', 'a ', '50%_[x]\y', ~, 'a😀b,c']
  rtrim(s): ['Hello, World', 'straße é', '', a, ' 50%_[x]\y', ~, 'a😀b,c']
  trim(s, 'aH '): ['ello, World', 'straße é', '', '', '50%_[x]\y', ~, '😀b,c']
  ltrim(s, 'aHd '): ['ello, World', 'straße é', '', '', '50%_[x]\y', ~, '😀b,c']
  rtrim(s, 'Hd '): ['Hello, Worl', 'straße é', '', a, ' 50%_[x]\y', ~, 'a😀b,c']
  trim(both 'a' from s): ['Hello, World', 'straße é', '', ' ', ' 50%_[x]\y', ~, '😀b,c']
  left(s, 2): [He, st, '', 'a ', ' 5', ~, 'a😀']
  left(s, j): [He, st, '', '', '', ~, ~]
  left(s, -1): ['Hello, Worl', 'straße ', '', a, ' 50%_[x]\', ~, 'a😀b,']
  right(s, 2): [ld, ' é', '', 'a ', '\y', ~, ',c']
  right(s, j): [ld, ' é', '', '', '', ~, ~]
  right(s, -1): ['ello, World', 'traße é', '', ' ', '50%_[x]\y', ~, '😀b,c']
  substring(s, 2): ['ello, World', 'traße é', '', ' ', '50%_[x]\y', ~, '😀b,c']
  substring(s, 2, 3): [ell, tra, '', ' ', '50%', ~, '😀b,']
  substring(s, 0, 3): {gives: [He, st, '', 'a ', ' 5', ~, 'a😀'], ambiguous: true}
  substring(s, -3): {gives: [rld, 'e é', '', 'a ', ']\y', ~, 'b,c'], ambiguous: true}
  substring(s, -3, 2): {gives: [rl, 'e ', '', a, ']\', ~, 'b,'], ambiguous: true}
  substring(s, -9, 8): {gives: ['lo, Worl', 'straße ', '', a, '50%_[x]\', ~, 'a😀b,'], ambiguous: true}
  substring(s, 4, -2): {gives: [el, tr, '', ' ', 50, ~, '😀b'], ambiguous: true}
  substring(s, j): {gives: ['ello, World', 'traße é', '', 'a ', ' 50%_[x]\y', ~, ~], ambiguous: true}
  substring(s, i, j): {gives: [' W', tr, '', '', '', ~, ~], ambiguous: true}
  substring(s, j, 3): {gives: [ell, tra, '', a, ' 5', ~, ~], ambiguous: true}
  substring(s, 1, strpos(s, ',') - 1): {gives: [Hello, '', '', '', '', ~, 'a😀b'], ambiguous: true}
  substring(s, strpos(s, ',') + 1): {gives: [' World', 'straße é', '', 'a ', ' 50%_[x]\y', ~, c], ambiguous: true}
  strpos(s, 'b'): [0, 0, 0, 0, 0, ~, 3]
  strpos(s, u): [8, 0, 1, 1, 0, ~, ~]
  position('w' in s): [0, 0, 0, 0, 0, ~, 0]
  instr(s, ' '): [7, 7, 0, 2, 1, ~, 0]
  replace(s, 'l', 'L'): ['HeLLo, WorLd', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  replace(s, 'h', ''): ['Hello, World', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  replace(s, u, p): ['Hello, 12', 'straße é', '', ' -7  ', ' 50%_[x]\y', ~, ~]
  lpad(s, 5, '*'): [Hello, 'straß', '*****', '***a ', ' 50%_', ~, 'a😀b,c']
  rpad(s, 5, 'xy'): [Hello, 'straß', xyxyx, 'a xyx', ' 50%_', ~, 'a😀b,c']
  lpad(cast(k as text), 3, '0'): [001, 002, 003, 004, 005, 006, 007]
  repeat(s, 2): ['Hello, WorldHello, World', 'straße éstraße é', '', 'a a ', ' 50%_[x]\y 50%_[x]\y', ~, 'a😀b,ca😀b,c']
  reverse(u): [dlroW, 'É', '', a, A, x, ~]
  split_part(s, ',', 1): [Hello, 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b']
  split_part(s, ',', 2): [' World', '', '', '', '', ~, c]
  split_part(s, 'l', 3): ['o, Wor', '', '', '', '', ~, '']
  split_part(s, ', ', -1): [World, 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
  contains(s, 'world'): [false, false, false, false, false, ~, false]
  contains(s, '%'): [false, false, false, false, true, ~, false]
  starts_with(s, 'a'): [false, false, false, true, false, ~, true]
  ends_with(s, ' '): [false, false, false, true, false, ~, false]
  prefix(s, 'H'): [true, false, false, false, false, ~, false]
  suffix(s, 'd'): [true, false, false, false, false, ~, false]
  contains(s, u): {gives: [true, false, true, true, false, ~, ~], refused: [synapse, azuresql]}
  starts_with(s, u): {gives: [false, false, true, true, false, ~, ~], refused: [synapse, azuresql]}
  ends_with(s, u): {gives: [true, false, true, false, false, ~, ~], refused: [synapse, azuresql]}
  translate(s, 'lo', '10'):
    gives: ['He110, W0r1d', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
    refused: [synapse]
  md5(s):
    gives: [82bb413746aee42f89dea2b59614f9ef, 3a335f9f84365541353b21e0fb75de2e, d41d8cd98f00b204e9800998ecf8427e, 99020cb24bd13238d907c65cc2b57c03, 076fae09d955567ddacce03269445be5, ~, 95d6d537f961820f899e717ea3d68a29]
    refused: [synapse, azuresql]
  sha256(s):
    gives: [03675ac53ff9cd1535ccc7dfcdfa2c458c5218371f418dc136f2d19ac1fbe8a5, 4c49381b61029110719ed41f73bb73fe4d0bb3287ba1b64551ab1749f2d929cf, e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855, 6583dcd6056fd32aadd0d2d0be920de99f6ff08b80065e4b9142aaa4169391cb, c7ba40c5f20358898edd97b76731419993036d887b105c758df82b118c744417, ~, 0b91346d50dde54ac3ac38f3ab98efe5dc75055210d87322ab65c9468a463e6b]
    refused: [synapse, azuresql]
  printf('%05d', i): [00007, -0007, 00000, 00025, 00100, ~, 00003]
  "printf('%s: %d%%', s, i)":
    ['Hello, World: 7%', 'straße é: -7%', ': 0%', 'a : 25%', ' 50%_[x]\y: 100%', ~, 'a😀b,c: 3%']
  printf('%3d', i): ['  7', ' -7', '  0', ' 25', 100, ~, '  3']
  format('{}-{}', s, i): ['Hello, World-7', 'straße é--7', -0, 'a -25', ' 50%_[x]\y-100', ~, 'a😀b,c-3']
  format('{} {}', d, b):
    ['2024-01-31 true', '2024-02-29 true', '2023-01-01 false', '2024-12-30 false', '1969-12-31 true', ~, ~]
  printf('%.2f', x):
    gives: [2.50, -3.50, 0.00, 2.67, 0.12, ~, 12345678.90]
    differs: {snowflake and spark and synapse and azuresql and postgres: 'a half may be rounded the other way'}
  printf('%x', k):
    gives: [1, 2, 3, 4, 5, 6, 7]
    refused: [snowflake, synapse, azuresql, postgres]
    differs: {spark: 'NULL is written as a word'}
  round(n, 1) || ' kg':
    gives: ['2.5 kg', '-2.5 kg', '0.0 kg', '1234.6 kg', '0.1 kg', ~, '3.5 kg']
    differs: {synapse and azuresql: 'a computed decimal has another number of zeros at its end'}

patterns:
  s like 'h%': {gives: [false, false, false, false, false, ~, false], ambiguous: true}
  s like '_': {gives: [false, false, false, false, false, ~, false], ambiguous: true}
  s not like '%[x]%': {gives: [true, true, true, true, false, ~, true], ambiguous: true}
  s ilike 'h%': [true, false, false, false, false, ~, false]
  s not ilike '%É': [true, false, true, true, true, ~, true]
  s like '%!%%' escape '!': {gives: [false, false, false, false, true, ~, false], refused: [synapse]}
  s like '%\y':
    gives: [false, false, false, false, true, ~, false]
    ambiguous: true
    differs: {snowflake: 'a backslash may escape the next character'}
  s like u || '%':
    gives: [false, false, true, true, false, ~, ~]
    ambiguous: true
    differs: {snowflake: 'a backslash in the pattern may escape the next character'}
  regexp_matches(s, '^[A-Z]'): {gives: [true, false, false, false, false, ~, false], ambiguous: true}
  regexp_matches(p, '\d[.]\d'): {gives: [false, true, false, false, false, ~, true], ambiguous: true}
  regexp_full_match(p, '[0-9]+'): [true, false, false, false, false, ~, false]
  p similar to '[a-c]+': [false, false, false, false, true, ~, false]
  regexp_matches(s, 'WORLD', 'i'): {gives: [true, false, false, false, false, ~, false], refused: [synapse, azuresql]}
  "regexp_matches(s, '(?i)^h\\w+,\\s\\S(?:o|a)')":
    gives: [true, false, false, false, false, ~, false]
    refused: [synapse, azuresql]
  "regexp_matches(p, '[[:digit:]]\\D')":
    gives: [false, true, false, true, false, ~, true]
    refused: [synapse, azuresql]
  regexp_replace(s, 'l', 'L'):
    gives: ['HeLlo, World', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
    ambiguous: true
    refused: [synapse, azuresql]
  regexp_replace(s, '[lo]', '', 'g'):
    gives: ['He, Wrd', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
    ambiguous: true
  regexp_replace(s, '(\w+), (\w+)', '\2 $\1'):
    gives: ['World $Hello', 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b,c']
    ambiguous: true
    refused: [synapse, azuresql]
  regexp_replace(s, '[^A-Z]+', '_', 'gi'):
    gives: [Hello_World, stra_e_, '', a_, _x_y, ~, a_b_c]
    ambiguous: true
    refused: [synapse, azuresql]
  regexp_replace(s, '\s+|\W', ' ', 'g'):
    gives: ['Hello  World', 'stra e  ', '', 'a ', ' 50 _ x  y', ~, 'a b c']
    ambiguous: true
    refused: [synapse, azuresql]
  regexp_extract(s, '[a-z]+'): {gives: [ello, stra, '', a, x, ~, a], ambiguous: true, refused: [synapse, azuresql]}
  "regexp_extract(s, '(\\w+), (?:W)(\\w+)', 2)":
    gives: [orld, '', '', '', '', ~, '']
    ambiguous: true
    refused: [synapse, azuresql]

lists and JSON:
  string_split(s, ',')[1]: {gives: [Hello, 'straße é', '', 'a ', ' 50%_[x]\y', ~, 'a😀b'], refused: [synapse, azuresql]}
  string_split(s, ',')[-1]: {gives: [' World', 'straße é', '', 'a ', ' 50%_[x]\y', ~, c], refused: [synapse, azuresql]}
  string_split(s, ',')[-2]: {gives: [Hello, ~, ~, ~, ~, ~, 'a😀b'], refused: [synapse, azuresql]}
  string_split(s, 'l')[j]: {gives: ['', ~, ~, ~, ~, ~, ~], refused: [synapse, azuresql]}
  list_extract(string_split(s, ','), 2): {gives: [' World', ~, ~, ~, ~, ~, c], refused: [synapse, azuresql]}
  len(string_split(s, ',')): {gives: [2, 1, 1, 1, 1, ~, 2], refused: [synapse, azuresql]}
  "[10, 20, i][-1]": {gives: [7, -7, 0, 25, 100, ~, 3], refused: [synapse, azuresql]}
  "['a', s][j]": {gives: ['Hello, World', 'straße é', ~, ~, ~, a, ~], refused: [synapse, azuresql]}
  v ->> '$.a': [x, 1, ~, ~, ~, ~, true]
  v ->> '$.b.c': [2, ~, ~, ~, ~, ~, ~]
  json_extract_string(o, '$.a'): [x, 1, ~, ~, ~, ~, true]
  o ->> '$.l[1]': [2, ~, ~, ~, ~, ~, ~]

dates:
  current_date > date '2020-01-01': [true, true, true, true, true, true, true]
  today() > d: [true, true, true, true, true, ~, true]
  now() > t: [true, true, true, true, true, ~, true]
  current_timestamp > z: [true, true, true, true, true, ~, true]
  d + 1: [2024-02-01, 2024-03-01, 2023-01-02, 2024-12-31, 1970-01-01, ~, 2021-01-04]
  d + i: [2024-02-07, 2024-02-22, 2023-01-01, 2025-01-24, 1970-04-10, ~, 2021-01-06]
  j + d: [2024-02-02, 2024-03-02, 2023-01-04, 2024-12-26, 1969-12-31, ~, ~]
  d - j: [2024-01-29, 2024-02-27, 2022-12-29, 2025-01-03, 1969-12-31, ~, ~]
  d - e: {gives: [-1, 0, 1, -6, -60, ~, ~], ambiguous: [spark, synapse]}
  d + interval 1 month:
    ['2024-02-29 00:00:00', '2024-03-29 00:00:00', '2023-02-01 00:00:00', '2025-01-30 00:00:00', '1970-01-31 00:00:00', ~, '2021-02-03 00:00:00']
  d - interval 1 year:
    ['2023-01-31 00:00:00', '2023-02-28 00:00:00', '2022-01-01 00:00:00', '2023-12-30 00:00:00', '1968-12-31 00:00:00', ~, '2020-01-03 00:00:00']
  t + interval 1 quarter:
    ['2024-04-30 10:00:00', '2024-05-29 23:59:59.5', '2023-04-01 00:00:00', '2024-10-01 12:30:45.123456', '2000-03-31 13:05:09', ~, '2021-04-03 01:00:00']
  d + interval '2 weeks':
    ['2024-02-14 00:00:00', '2024-03-14 00:00:00', '2023-01-15 00:00:00', '2025-01-13 00:00:00', '1970-01-14 00:00:00', ~, '2021-01-17 00:00:00']
  d - interval (j) day:
    ['2024-01-29 00:00:00', '2024-02-27 00:00:00', '2022-12-29 00:00:00', '2025-01-03 00:00:00', '1969-12-31 00:00:00', ~, ~]
  d + interval 36 hour:
    ['2024-02-01 12:00:00', '2024-03-01 12:00:00', '2023-01-02 12:00:00', '2024-12-31 12:00:00', '1970-01-01 12:00:00', ~, '2021-01-04 12:00:00']
  t - interval 90 minute:
    ['2024-01-31 08:30:00', '2024-02-29 22:29:59.5', '2022-12-31 22:30:00', '2024-07-01 11:00:45.123456', '1999-12-31 11:35:09', ~, '2021-01-02 23:30:00']
  z + interval 1 second:
    ['2024-01-31 10:00:01+00', '2024-03-01 00:00:01+00', '2022-12-31 23:30:01+00', '2024-07-01 02:15:01.25+00', '2000-01-01 00:00:01+00', ~, '2021-01-03 01:00:01+00']
  z - interval '-1' day:
    ['2024-02-01 10:00:00+00', '2024-03-02 00:00:00+00', '2023-01-01 23:30:00+00', '2024-07-02 02:15:00.25+00', '2000-01-02 00:00:00+00', ~, '2021-01-04 01:00:00+00']
  interval 1 day + t:
    ['2024-02-01 10:00:00', '2024-03-01 23:59:59.5', '2023-01-02 00:00:00', '2024-07-02 12:30:45.123456', '2000-01-01 13:05:09', ~, '2021-01-04 01:00:00']
  date_add(d, interval 1 month):
    ['2024-02-29 00:00:00', '2024-03-29 00:00:00', '2023-02-01 00:00:00', '2025-01-30 00:00:00', '1970-01-31 00:00:00', ~, '2021-02-03 00:00:00']
  year(d): [2024, 2024, 2023, 2024, 1969, ~, 2021]
  quarter(d): [1, 1, 1, 4, 4, ~, 1]
  month(t): [1, 2, 1, 7, 12, ~, 1]
  day(z): [31, 1, 31, 1, 1, ~, 3]
  dayofmonth(d): [31, 29, 1, 30, 31, ~, 3]
  hour(t): [10, 23, 0, 12, 13, ~, 1]
  hour(z): [10, 0, 23, 2, 0, ~, 1]
  minute(t): [0, 59, 0, 30, 5, ~, 0]
  second(t): [0, 59, 0, 45, 9, ~, 0]
  dayofyear(d): [31, 60, 1, 365, 365, ~, 3]
  isoyear(d): [2024, 2024, 2022, 2025, 1970, ~, 2020]
  week(d): {gives: [5, 9, 52, 1, 1, ~, 53], ambiguous: true}
  weekofyear(t): {gives: [5, 9, 52, 27, 52, ~, 53], ambiguous: true}
  dayofweek(d): {gives: [3, 4, 0, 1, 3, ~, 0], ambiguous: true}
  isodow(t): [3, 4, 7, 1, 5, ~, 7]
  extract(year from t): [2024, 2024, 2023, 2024, 1999, ~, 2021]
  extract(dow from z): {gives: [3, 5, 6, 1, 6, ~, 0], ambiguous: true}
  date_part('month', d): [1, 2, 1, 12, 12, ~, 1]
  epoch(t):
    gives: [1706695200.0, 1709251199.5, 1672531200.0, 1719837045.123456, 946645509.0, ~, 1609635600.0]
    ambiguous: true
  extract(epoch from z):
    gives: [1706695200.0, 1709251200.0, 1672529400.0, 1719800100.25, 946684800.0, ~, 1609635600.0]
    ambiguous: true
  date_trunc('year', d):
    ['2024-01-01 00:00:00', '2024-01-01 00:00:00', '2023-01-01 00:00:00', '2024-01-01 00:00:00', '1969-01-01 00:00:00', ~, '2021-01-01 00:00:00']
  date_trunc('quarter', d):
    ['2024-01-01 00:00:00', '2024-01-01 00:00:00', '2023-01-01 00:00:00', '2024-10-01 00:00:00', '1969-10-01 00:00:00', ~, '2021-01-01 00:00:00']
  date_trunc('month', t):
    ['2024-01-01 00:00:00', '2024-02-01 00:00:00', '2023-01-01 00:00:00', '2024-07-01 00:00:00', '1999-12-01 00:00:00', ~, '2021-01-01 00:00:00']
  date_trunc('week', d):
    gives: ['2024-01-29 00:00:00', '2024-02-26 00:00:00', '2022-12-26 00:00:00', '2024-12-30 00:00:00', '1969-12-29 00:00:00', ~, '2020-12-28 00:00:00']
    ambiguous: true
  date_trunc('day', z):
    ['2024-01-31 00:00:00+00', '2024-03-01 00:00:00+00', '2022-12-31 00:00:00+00', '2024-07-01 00:00:00+00', '2000-01-01 00:00:00+00', ~, '2021-01-03 00:00:00+00']
  date_trunc('hour', t):
    ['2024-01-31 10:00:00', '2024-02-29 23:00:00', '2023-01-01 00:00:00', '2024-07-01 12:00:00', '1999-12-31 13:00:00', ~, '2021-01-03 01:00:00']
  date_trunc('minute', t):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:00', '2023-01-01 00:00:00', '2024-07-01 12:30:00', '1999-12-31 13:05:00', ~, '2021-01-03 01:00:00']
  date_trunc('second', t):
    ['2024-01-31 10:00:00', '2024-02-29 23:59:59', '2023-01-01 00:00:00', '2024-07-01 12:30:45', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
  date_diff('year', d, e): {gives: [0, 0, -1, 1, 1, ~, ~], ambiguous: true}
  date_diff('quarter', d, e): {gives: [0, 0, -1, 1, 1, ~, ~], ambiguous: true}
  date_diff('month', d, e): {gives: [1, 0, -1, 1, 3, ~, ~], ambiguous: true}
  date_diff('week', d, e): {gives: [0, 0, 0, 0, 8, ~, ~], ambiguous: true}
  date_diff('day', d, e): [1, 0, -1, 6, 60, ~, ~]
  datediff('day', t, z): [0, 1, -1, 0, 1, ~, 0]
  date_diff('day', z, t): [0, -1, 1, 0, -1, ~, 0]
  date_diff('hour', t, z): {gives: [0, 1, -1, -10, 11, ~, 0], ambiguous: true}
  date_diff('minute', t, z): {gives: [0, 1, -30, -615, 655, ~, 0], ambiguous: true}
  date_diff('second', d, t): {gives: [36000, 86399, 0, -15679755, 946731909, ~, 3600], ambiguous: true}
  last_day(d): [2024-01-31, 2024-02-29, 2023-01-31, 2024-12-31, 1969-12-31, ~, 2021-01-31]
  last_day(t): [2024-01-31, 2024-02-29, 2023-01-31, 2024-07-31, 1999-12-31, ~, 2021-01-31]
  last_day(z): [2024-01-31, 2024-03-31, 2022-12-31, 2024-07-31, 2000-01-31, ~, 2021-01-31]
  to_timestamp(i * 10000000):
    gives: ['1972-03-21 04:26:40+00', '1967-10-13 19:33:20+00', '1970-01-01 00:00:00+00', '1977-12-03 12:26:40+00', '2001-09-09 01:46:40+00', ~, '1970-12-14 05:20:00+00']
    ambiguous: true
  make_date(2000 + k, k, k + 20): [2001-01-21, 2002-02-22, 2003-03-23, 2004-04-24, 2005-05-25, 2006-06-26, 2007-07-27]
  monthname(d): {gives: [January, February, January, December, December, ~, January], ambiguous: true}
  dayname(t): {gives: [Wednesday, Thursday, Sunday, Monday, Friday, ~, Sunday], ambiguous: true}
  strftime(d, '%Y-%m-%d'): [2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, ~, 2021-01-03]
  "strftime(t, '%d/%m/%y %H:%M:%S.%f')":
    ['31/01/24 10:00:00.000000', '29/02/24 23:59:59.500000', '01/01/23 00:00:00.000000', '01/07/24 12:30:45.123456', '31/12/99 13:05:09.000000', ~, '03/01/21 01:00:00.000000']
  strftime(z, '%a %d %b, %I %p'):
    ['Wed 31 Jan, 10 AM', 'Fri 01 Mar, 12 AM', 'Sat 31 Dec, 11 PM', 'Mon 01 Jul, 02 AM', 'Sat 01 Jan, 12 AM', ~, 'Sun 03 Jan, 01 AM']
  strftime(d, '%A, %B %d of %Y%%'):
    ['Wednesday, January 31 of 2024%', 'Thursday, February 29 of 2024%', 'Sunday, January 01 of 2023%', 'Monday, December 30 of 2024%', 'Wednesday, December 31 of 1969%', ~, 'Sunday, January 03 of 2021%']
  try_strptime(q, '%d/%m/%Y'): {gives: [~, ~, ~, '2024-02-01 00:00:00', ~, ~, ~], refused: [synapse, azuresql]}
  "strptime(strftime(t, '%d %b %Y %H:%M:%S'), '%d %b %Y %H:%M:%S')":
    gives: ['2024-01-31 10:00:00', '2024-02-29 23:59:59', '2023-01-01 00:00:00', '2024-07-01 12:30:45', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00']
    refused: [synapse, azuresql]
  try_strptime(strftime(d, '%d/%m/%y'), '%d/%m/%y'):
    gives: ['2024-01-31 00:00:00', '2024-02-29 00:00:00', '2023-01-01 00:00:00', '2024-12-30 00:00:00', '1969-12-31 00:00:00', ~, '2021-01-03 00:00:00']
    refused: [synapse, azuresql]
    differs: {spark: 'a year of two digits is always after 1999'}
  try_strptime(q, '%Y%m%d'): {gives: [~, '2024-01-07 00:00:00', ~, ~, ~, ~, ~], refused: [synapse, azuresql]}
  "try_strptime(strftime(t, '%B %d %Y %I:%M %p'), '%B %d %Y %I:%M %p')":
    gives: ['2024-01-31 10:00:00', '2024-02-29 23:59:00', '2023-01-01 00:00:00', '2024-07-01 12:30:00', '1999-12-31 13:05:00', ~, '2021-01-03 01:00:00']
    refused: [synapse, azuresql]
  t at time zone 'Europe/Paris':
    gives: ['2024-01-31 09:00:00+00', '2024-02-29 22:59:59.5+00', '2022-12-31 23:00:00+00', '2024-07-01 10:30:45.123456+00', '1999-12-31 12:05:09+00', ~, '2021-01-03 00:00:00+00']
    ambiguous: true
  z at time zone 'America/New_York':
    gives: ['2024-01-31 05:00:00', '2024-02-29 19:00:00', '2022-12-31 18:30:00', '2024-06-30 22:15:00.25', '1999-12-31 19:00:00', ~, '2021-01-02 20:00:00']
    ambiguous: true
  timezone('UTC', z):
    gives: ['2024-01-31 10:00:00', '2024-03-01 00:00:00', '2022-12-31 23:30:00', '2024-07-01 02:15:00.25', '2000-01-01 00:00:00', ~, '2021-01-03 01:00:00']
    ambiguous: true
  hour(d): [0, 0, 0, 0, 0, ~, 0]
  minute(date_trunc('day', t)): [0, 0, 0, 0, 0, ~, 0]
  date_trunc('hour', d):
    ['2024-01-31 00:00:00', '2024-02-29 00:00:00', '2023-01-01 00:00:00', '2024-12-30 00:00:00', '1969-12-31 00:00:00', ~, '2021-01-03 00:00:00']
  d + j * interval 1 day:
    ['2024-02-02 00:00:00', '2024-03-02 00:00:00', '2023-01-04 00:00:00', '2024-12-26 00:00:00', '1969-12-31 00:00:00', ~, ~]
  date_diff('day', '2024-01-01', d): [30, 59, -365, 364, -19724, ~, -1093]

windows:
  row_number() over () between 1 and 7: [true, true, true, true, true, true, true]
  row_number() over (order by i, k): [4, 1, 2, 5, 6, 7, 3]
  row_number() over (partition by b order by s desc, k): [2, 1, 2, 1, 3, 2, 1]
  rank() over (order by j desc): [2, 2, 1, 6, 5, 4, 7]
  dense_rank() over (order by j nulls first): [5, 5, 6, 2, 3, 4, 1]
  percent_rank() over (order by k):
    [0.0, 0.16666666666666666, 0.3333333333333333, 0.5, 0.6666666666666666, 0.8333333333333334, 1.0]
  ntile(3) over (order by k): [1, 1, 1, 2, 2, 3, 3]
  lag(i) over (order by k): [~, 7, -7, 0, 25, 100, ~]
  lead(s, 2) over (order by k): ['', 'a ', ' 50%_[x]\y', ~, 'a😀b,c', ~, ~]
  lag(n, 1, 0) over (order by k): [0.00, 2.50, -2.50, 0.00, 1234.57, 0.05, ~]
  lag(d) over (order by k): [~, 2024-01-31, 2024-02-29, 2023-01-01, 2024-12-30, 1969-12-31, ~]
  lead(t) over (order by k):
    ['2024-02-29 23:59:59.5', '2023-01-01 00:00:00', '2024-07-01 12:30:45.123456', '1999-12-31 13:05:09', ~, '2021-01-03 01:00:00', ~]
  lead(x) over (order by k): [-3.5, 0.0, 2.675, 0.125, ~, 12345678.9, ~]
  lag(z) over (order by k):
    [~, '2024-01-31 10:00:00+00', '2024-03-01 00:00:00+00', '2022-12-31 23:30:00+00', '2024-07-01 02:15:00.25+00', '2000-01-01 00:00:00+00', ~]
  first_value(i) over (partition by j order by k): [7, 7, 0, 25, 100, ~, 3]
  count(*) over (): [7, 7, 7, 7, 7, 7, 7]
  count(i) over (partition by lower(u)): [1, 1, 1, 2, 2, 0, 1]
  sum(i) over (order by j): [125, 125, 125, 25, 125, 125, 128]
  sum(n) over (order by k rows between 1 preceding and current row): [2.50, 0.00, -2.50, 1234.57, 1234.62, 0.05, 3.50]
  sum(x) over (order by k rows between unbounded preceding and 1 following):
    [-1.0, -1.0, 1.6749999999999998, 1.7999999999999998, 1.7999999999999998, 12345680.700000001, 12345680.700000001]
  avg(i) over ():
    gives: [21.333333333333332, 21.333333333333332, 21.333333333333332, 21.333333333333332, 21.333333333333332, 21.333333333333332, 21.333333333333332]
    ambiguous: true

queries:
  select sum(i * 20000000) as v from inputs: [2560000000]
  select avg(j) as v from inputs: {gives: [0.6666666666666666], ambiguous: true}
  select avg(n) as v from inputs: {gives: [206.35333333333332], ambiguous: true}
  select avg(x) as v from inputs: [2057613.4500000002]
  select avg(distinct j) as v from inputs: {gives: [0.4], ambiguous: true}
  select min(i) * max(n) * min(x) as v from inputs: [30246.965]
  select max(s) as v from inputs: ['straße é']
  select min(d) as v from inputs: [1969-12-31]
  select max(t) as v from inputs: ['2024-07-01 12:30:45.123456']
  select max(z) as v from inputs: ['2024-07-01 02:15:00.25+00']
  select stddev(n) * stddev_samp(i) * stddev(x) as v from inputs: [101561611685.23344]
  select count(distinct left(u, 1)) as v from inputs: [6]
  select count(*) filter (where b) * sum(i) filter (where i > 0) as v from inputs: [405]
  select count(*) as v from inputs group by left(u, 1) having count(*) > 0: [1, 1, 1, 1, 1, 1, 1]
  select j as v from inputs where b or i < 0 group by 1: [0, 2]
  select distinct left(u, 1) as v from inputs: ['', A, W, a, x, 'É', ~]
  select i as v from inputs order by i desc limit 2: [25, 100]
  select i as v from inputs order by i nulls first limit 2 offset 1: {gives: [-7, 0], refused: [synapse]}
  select k as v from inputs qualify row_number() over (partition by j order by k) = 1: [1, 3, 4, 5, 6, 7]
  select one.k * 10 + other.k as v from inputs as one join inputs as other on one.s = other.u: [33]
  ? "select other.k as v from inputs as one left join inputs as other on one.j = other.k inner join inputs as third on third.k = one.k"
  : [1, 2, 2, 3, ~, ~, ~]
  ? "select one.k as v from inputs as one right join inputs as other on one.k = other.j full outer join inputs as third on third.k = other.i"
  : [1, 2, 2, 3, ~, ~, ~, ~, ~, ~, ~, ~]
  select count(*) as v from inputs as one cross join inputs as other, inputs as third: [343]
  select one.i as v from inputs as one join inputs as other using (k):
    gives: [-7, 0, 3, 7, 25, 100, ~]
    refused: [synapse, azuresql]
  select j as v from inputs group by all: {gives: [-4, 0, 1, 2, 3, ~], refused: [synapse, azuresql]}
  select j as v from inputs union all select i from inputs: [-7, -4, 0, 0, 1, 2, 2, 3, 3, 7, 25, 100, ~, ~]
  select j as v from inputs union select i from inputs: [-7, -4, 0, 1, 2, 3, 7, 25, 100, ~]
  select left(u, 1) as v from inputs union select 'w':
    gives: ['', A, W, a, w, x, 'É', ~]
    differs: {synapse and azuresql: 'texts are told apart and sorted by their collation, which usually ignores case'}
  select j as v from inputs except select k from inputs: [-4, 0, ~]
  select j as v from inputs intersect select k from inputs: [1, 2, 3]
  select k as v from inputs where k in (select j from inputs) and i < (select max(i) from inputs): [1, 2, 3]
  select k as v from inputs where u in (select s from inputs): [3]
  select k as v from inputs as one where not exists (select 1 from inputs as other where other.j = one.k): [4, 5, 6, 7]
  with later as (select *, d + 1 as due from inputs) select due - e as v from later:
    gives: [-59, -5, 0, 1, 2, ~, ~]
    ambiguous: [spark, synapse]
  select given.i / j as v from (select one.* from inputs as one) as given:
    gives: [-6.25, -3.5, 0.0, 3.5, ~, ~, ~]
    ambiguous: true
  select (select max(n) from inputs) / k as v from inputs where k < 3:
    gives: [617.285, 1234.57]
    ambiguous: true
  select 'of ' || (select max(i) from inputs) as v: ['of 100']
  select d + (select max(j) from inputs) as v from inputs where k = 1: [2024-02-03]
  select sum(distinct i * 20000000) as v from inputs: [2560000000]
  select count(*) filter (where i > 1000) as v from inputs: [0]
  select i + 1 as next, next * 2 as v from inputs where next > 4: [16, 52, 202]
  select lower(u) as name, count(*) as v from inputs group by name having count(*) > 1: [2]
  select count(*) as total, min(k) as v from inputs group by j having total > 1: [1]
  select sum(i) as i, min(k) as v from inputs group by j having i > 3: [4, 5]
  select d + 1 as due, due - 2 as eve, k as v from inputs where eve < e: [1, 2, 4, 5]
  select k + 1 as next, sum(k) over (order by next) as v from inputs where k < 4: [1, 3, 6]
  select -i as i, k as v from inputs order by i limit 2: [4, 5]
  select 'all' as part, j, count(*) as v from inputs group by 1, 2: [1, 1, 1, 1, 1, 2]
  select 1 as v from inputs where k < 0 group by 1: []
  with days as (select d from inputs union all select e from inputs) select max(d) + 1 as v from days: [2025-01-06]
