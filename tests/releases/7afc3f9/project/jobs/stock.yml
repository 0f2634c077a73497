source: {files: in/stock/*.csv}
target: {table: stock, mode: overwrite, partition_by: site}
