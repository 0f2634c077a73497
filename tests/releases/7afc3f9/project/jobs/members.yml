source: {files: in/members.csv}
target: {table: members, mode: merge, key: id, on_missing: delete}
