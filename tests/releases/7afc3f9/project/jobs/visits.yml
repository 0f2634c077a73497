source: {files: in/visits/*.csv}
target: [visits, archive.visits]
