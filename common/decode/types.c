/* A hash table of type names, which are compared eight bytes at a time. */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/decode/types.h"
#include "common/decode/value.h"

/* Changes A to Z in each byte of a word. Adding carries into a byte's top bit from a bound up. */
static inline uint64
lower_case_word(uint64 word)
{
	uint64 ascii = word & EACH_BYTE(0x7f);
	uint64 from_a = ascii + EACH_BYTE(0x80 - 'A');
	uint64 past_z = ascii + EACH_BYTE(0x7f - 'Z');

	return word | (from_a & ~past_z & ~word & EACH_BYTE(0x80)) >> 2;
}

static inline bool
matches(Text name, Text type)
{
	if (name.length != type.length)
		return false;
	for (int at = 0; at < name.length; at += sizeof(uint64))
		if (first_word(name.data + at, name.length - at) !=
		    lower_case_word(first_word(type.data + at, name.length - at)))
			return false;
	return true;
}

/* Returns the type's entry, or else the free one where it belongs. */
static inline TypeName *
find(const TypeTable *table, Text type)
{
	uint32 index =
		hash_word(lower_case_word(first_word(type.data, type.length)), type.length, table->bits);

	while (table->entries[index].name.data != NULL && !matches(table->entries[index].name, type))
		index = (index + 1) & ((1U << table->bits) - 1);
	return &table->entries[index];
}

TypeTable
type_table_create(int most_names)
{
	int bits = 6;

	while ((1 << bits) < 4 * most_names)
		bits++;
	return (TypeTable){palloc0(sizeof(TypeName) << bits), bits};
}

const TypeName *
type_table_add(TypeTable *table, Text name, const Signal *signal)
{
	name = text_trim(name);

	char *folded = palloc0(name.length + VALUE_PADDING);

	for (int i = 0; i < name.length; i++)
		folded[i] = lower_case(name.data[i]);
	name.data = folded;

	TypeName *entry = find(table, name);

	if (entry->name.data == NULL)
		*entry = (TypeName){name, signal};
	return entry;
}

const Signal *
type_table_signal(const TypeTable *table, Text type)
{
	return find(table, text_trim(type))->signal;
}
