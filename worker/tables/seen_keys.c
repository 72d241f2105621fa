/*
 * The number of rows is not known beforehand, so the filter grows by layers, each four times as
 * large as the one before. A key has five bits in one word of the layer that was the newest when it
 * came. Once the last layer is crowded, more keys are wrongly taken as seen, which only costs time.
 */
#include "postgres.h"

#include "common/base/heap.h"
#include "common/base/items.h"
#include "worker/tables/seen_keys.h"

#define LAYERS 4
#define FIRST_LAYER_WORDS (128 * 1024)
#define KEYS_PER_WORD 2
#define BITS_PER_KEY 5

/* So many keys' words are fetched from memory at the same time. */
#define BURST 32

struct SeenKeys
{
	uint64 *layers[LAYERS];
	int layer_count;
	int64 room; /* for keys in the newest layer */
};

static Size
words_in(int layer)
{
	return (Size) FIRST_LAYER_WORDS << 2 * layer;
}

SeenKeys *
seen_keys_create(void)
{
	return heap_alloc(sizeof(SeenKeys));
}

void
seen_keys_free(SeenKeys *seen)
{
	for (int layer = 0; layer < seen->layer_count; layer++)
		heap_free(seen->layers[layer]);
	heap_free(seen);
}

static inline uint64 *
word_of(const SeenKeys *seen, int layer, uint64 hash)
{
	return &seen->layers[layer][(hash >> 32) & (words_in(layer) - 1)];
}

/* Returns whether the key is new. */
static bool
add_key(SeenKeys *seen, uint64 hash)
{
	uint64 bits = 0;

	for (int i = 0; i < BITS_PER_KEY; i++)
		bits |= UINT64CONST(1) << ((hash >> 6 * i) & 63);
	for (int layer = 0; layer < seen->layer_count; layer++)
		if ((*word_of(seen, layer, hash) & bits) == bits)
			return false;
	*word_of(seen, seen->layer_count - 1, hash) |= bits;
	seen->room--;
	return true;
}

void
seen_keys_add(SeenKeys *seen, TableRows *rows, Size max_layer_bytes)
{
	if (seen->room <= 0 && seen->layer_count < LAYERS &&
	    (seen->layer_count == 0 || words_in(seen->layer_count) * sizeof(uint64) <= max_layer_bytes))
	{
		seen->layers[seen->layer_count] = heap_alloc(words_in(seen->layer_count) * sizeof(uint64));
		seen->room = (int64) words_in(seen->layer_count++) * KEYS_PER_WORD;
	}
	for (int first = 0; first < rows->count; first += BURST)
	{
		int count = Min(BURST, rows->count - first);
		uint64 hashes[BURST];

		for (int i = 0; i < count; i++)
		{
			hashes[i] = item_hash(rows->messages[first + i].key);
			for (int layer = 0; layer < seen->layer_count; layer++)
				__builtin_prefetch(word_of(seen, layer, hashes[i]));
		}
		for (int i = 0; i < count; i++)
			rows->origins[first + i].is_new_row = add_key(seen, hashes[i]);
	}
}
