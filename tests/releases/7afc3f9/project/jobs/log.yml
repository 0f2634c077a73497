source: {files: in/log.csv, on_change: append}
target: log
