/* A hash table of type names, which are compared eight bytes at a time. */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/decode/types.h"
#include "common/decode/value.h"

#define CASE_BIT ('a' - 'A')

/* Adding to a byte of seven bits carries into its top bit only from a certain value up. */
static inline uint64
case_bits_of(uint64 lower_case_word)
{
	uint64 ascii = lower_case_word & EACH_BYTE(0x7f);
	uint64 from_a = ascii + EACH_BYTE(0x80 - 'a');
	uint64 past_z = ascii + EACH_BYTE(0x7f - 'z');

	return (from_a & ~past_z & ~lower_case_word & EACH_BYTE(0x80)) / (0x80 / CASE_BIT);
}

static pg_noinline bool
rest_matches(Text name, Text type)
{
	for (int at = sizeof(uint64); at < name.length; at += sizeof(uint64))
	{
		uint64 word = word_at(name.data + at);

		if ((first_word(type.data + at, name.length - at) | case_bits_of(word)) != word)
			return false;
	}
	return true;
}

/* Returns the type's entry, or else the free one where it belongs. */
static pg_attribute_always_inline TypeName *
find(const TypeTable *table, Text type)
{
	uint64 word = first_word(type.data, type.length);

	for (uint32 index = hash_word(word | EACH_BYTE(CASE_BIT), type.length, table->bits);;
	     index = (index + 1) % (1U << table->bits))
	{
		TypeName *entry = &table->entries[index];

		if (entry->name.data == NULL ||
		    (entry->word == (word | entry->case_bits) && entry->name.length == type.length &&
		     (type.length <= 8 || rest_matches(entry->name, type))))
			return entry;
	}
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
		*entry = (TypeName){name, word_at(folded), case_bits_of(word_at(folded)), signal};
	return entry;
}

static pg_noinline const Signal *
signal_of_trimmed(const TypeTable *table, Text type)
{
	Text trimmed = text_trim(type);

	return trimmed.length < type.length ? find(table, trimmed)->signal : NULL;
}

/* Few types have spaces around them, so each is first looked for as it is. */
const Signal *
type_table_signal(const TypeTable *table, Text type)
{
	const TypeName *entry = find(table, type);

	return likely(entry->name.data != NULL) ? entry->signal : signal_of_trimmed(table, type);
}
