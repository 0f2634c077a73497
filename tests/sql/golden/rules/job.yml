source:
  files: posts.csv
  rules:
    - {column: at, action: date_replace, args: ["%d/%m/%Y %H:%i:%s", "%Y-%m-%d %H:%M:%S"]}
inherit: none
columns: {at: timestamp, code: text, seen: date, tags: varchar(20)}
rules:
  - {column: code, action: replace, args: ["-", ""]}
  - {column: code, action: substring, args: [0, 4]}
  - {column: seen, action: default, args: [$today], when: seen is null}
  - {action: skip, when: "code = 'test'"}
  - {action: fail, when: "code = 'stop'", name: stop marker}
  - {column: tags, action: split, args: [";"]}
target: {table: shop.tags}
