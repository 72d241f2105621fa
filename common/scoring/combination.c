/* Packs and reads combinations of attribute values. */
#include "postgres.h"

#include "common/scoring/combination.h"

Text
combination_pack(const Board *board, const Text *values, char buffer[MAX_COMBINATION_BYTES])
{
	char *end = buffer;

	for (int i = 0; values != NULL && i < board->attribute_count; i++)
	{
		Text value = values[i];

		if (value.data == NULL || value.length == 0 || value.length > MAX_ATTRIBUTE_BYTES)
			continue;
		*end++ = (char) board->attributes[i].id;
		*end++ = (char) value.length;
		end = (char *) memcpy(end, value.data, value.length) + value.length;
	}
	return (Text){buffer, (int) (end - buffer)};
}

Text
combination_value(Text combination, int attribute_id)
{
	int id;
	Text value;

	while (combination_next(&combination, &id, &value))
		if (id == attribute_id)
			return value;
	return (Text){0};
}

bool
combination_is_current(const Board *board, Text combination)
{
	int id;
	Text value;

	while (combination_next(&combination, &id, &value))
		if (board_attribute(board, id) == NULL)
			return false;
	return true;
}
