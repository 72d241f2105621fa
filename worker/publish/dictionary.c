/* The dictionary: a hash table from texts to numbers, and an array from numbers to entries. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/base/items.h"
#include "worker/publish/dictionary.h"

typedef struct NumberedText
{
	Text text;
	uint32 number;
} NumberedText;

static uint32
hash_text(const void *key, Size size)
{
	return (uint32) item_hash(*(const Text *) key);
}

static int
compare_texts(const void *a, const void *b, Size size)
{
	return text_compare(*(const Text *) a, *(const Text *) b);
}

void
dictionary_init(Dictionary *dictionary, MemoryContext context, Size value_size)
{
	HASHCTL control = {.keysize = sizeof(Text),
	                   .entrysize = sizeof(NumberedText),
	                   .hash = hash_text,
	                   .match = compare_texts,
	                   .hcxt = context};

	*dictionary = (Dictionary){
		.context = context,
		.numbers = hash_create("ranking dictionary", 16, &control,
	                           HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT),
		.entry_size = sizeof(Text) + MAXALIGN(value_size),
	};
}

uint32
dictionary_find(const Dictionary *dictionary, Text text)
{
	const NumberedText *found = hash_search(dictionary->numbers, &text, HASH_FIND, NULL);

	return found != NULL ? found->number : NOT_IN_DICTIONARY;
}

static uint32
take_number(Dictionary *dictionary)
{
	if (dictionary->free_numbers != NIL)
	{
		uint32 number = llast_int(dictionary->free_numbers);

		dictionary->free_numbers = list_delete_last(dictionary->free_numbers);
		return number;
	}
	if (dictionary->end == dictionary->capacity)
		dictionary->entries =
			array_grow(dictionary->context, dictionary->entries, &dictionary->capacity,
		               dictionary->end + 1, dictionary->entry_size);
	return dictionary->end++;
}

uint32
dictionary_add(Dictionary *dictionary, Text text)
{
	Assert(dictionary_find(dictionary, text) == NOT_IN_DICTIONARY);

	uint32 number = take_number(dictionary);
	char *bytes = MemoryContextAllocZero(dictionary->context, text.length + 1);
	Text copy = {memcpy(bytes, text.data, text.length), text.length};

	*(Text *) (dictionary->entries + number * dictionary->entry_size) = copy;
	((NumberedText *) hash_search(dictionary->numbers, &copy, HASH_ENTER, NULL))->number = number;
	return number;
}

void
dictionary_remove(Dictionary *dictionary, uint32 number)
{
	Text text = dictionary_text(dictionary, number);
	MemoryContext caller = MemoryContextSwitchTo(dictionary->context);

	Assert(text.data != NULL);
	hash_search(dictionary->numbers, &text, HASH_REMOVE, NULL);
	pfree((char *) text.data);
	memset(dictionary->entries + number * dictionary->entry_size, 0, dictionary->entry_size);
	dictionary->free_numbers = lappend_int(dictionary->free_numbers, (int) number);
	MemoryContextSwitchTo(caller);
}
