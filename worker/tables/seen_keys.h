/*
 * A Bloom filter of the keys that a source has read since it was new. Looking for a row's earlier
 * version costs a backfill more than all else, and a key that is not in the filter has none.
 */
#ifndef RANKING_SEEN_KEYS_H
#define RANKING_SEEN_KEYS_H

#include "common/storage/table_reader.h"

typedef struct SeenKeys SeenKeys;

extern SeenKeys *seen_keys_create(void);
extern void seen_keys_free(SeenKeys *seen);

/* Adds the rows' keys, and sets is_new_row for those that it certainly did not have. */
extern void seen_keys_add(SeenKeys *seen, TableRows *rows, Size max_layer_bytes);

#endif
