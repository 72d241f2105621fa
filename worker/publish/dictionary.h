/*
 * Gives small numbers to byte strings, and keeps a value of a fixed size for each. Unlike an
 * ItemTable, it can remove an entry, whose number is then given to a later one.
 */
#ifndef RANKING_DICTIONARY_H
#define RANKING_DICTIONARY_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"

#include "common/base/text.h"

#define NOT_IN_DICTIONARY PG_UINT32_MAX

typedef struct Dictionary
{
	MemoryContext context;
	HTAB *numbers;
	Size entry_size;
	char *entries; /* each is a Text followed by its value */
	uint32 end;    /* one more than the highest number ever given */
	uint32 capacity;
	List *free_numbers;
} Dictionary;

extern void dictionary_init(Dictionary *dictionary, MemoryContext context, Size value_size);

/* Returns the text's number, or NOT_IN_DICTIONARY. */
extern uint32 dictionary_find(const Dictionary *dictionary, Text text);

/* Adds a copy of a text that is not there yet, with a value of zeros, and returns its number. */
extern uint32 dictionary_add(Dictionary *dictionary, Text text);
extern void dictionary_remove(Dictionary *dictionary, uint32 number);

/* The copy is aligned and followed by a zero byte. It is absent if the number is not in use. */
static inline Text
dictionary_text(const Dictionary *dictionary, uint32 number)
{
	Assert(number < dictionary->end);
	return *(Text *) (dictionary->entries + number * dictionary->entry_size);
}

/* The value moves when an entry is added. It is all zeros if the number is not in use. */
static inline void *
dictionary_value(const Dictionary *dictionary, uint32 number)
{
	Assert(number < dictionary->end);
	return dictionary->entries + number * dictionary->entry_size + sizeof(Text);
}

#endif
