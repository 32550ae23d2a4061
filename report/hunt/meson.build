hunt_sources = files('records.c', 'gather.c', 'faults.c', 'compare.c', 'words.c', 'text.c', 'json.c')
