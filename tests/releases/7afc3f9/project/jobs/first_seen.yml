source: {files: in/customers/*.csv}
target: {table: first_seen, mode: insert_new, key: id}
