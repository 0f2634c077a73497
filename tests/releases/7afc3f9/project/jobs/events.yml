source: {files: in/events/*.jsonl}
flatten: {explode: detail.items}
target: events
