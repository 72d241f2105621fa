/*
 * Reads the replies of the scripts in scripts.c. Whatever listens at the Redis URL could send
 * anything, so each part's type and range are checked before it is used.
 */
#include "postgres.h"

#include <math.h>

#include "extension/read/replies.h"

/* Every reply begins with these. A range has three more parts, and a list of items has one. */
enum
{
	PART_GENERATION,
	PART_SIZE,
	ITEMS_ROWS,
	ITEMS_PARTS,
	RANGE_FIRST = ITEMS_ROWS, /* the position of the first row, from 0 */
	RANGE_RANK,               /* of the first row */
	RANGE_ROWS,
	RANGE_PARTS
};

/* An item's row in ITEMS_ROWS. */
enum
{
	ROW_INDEX, /* in the question's items */
	ROW_SCORE,
	ROW_RANK,
	ROW_PLACE,
	ROW_PARTS
};

static bool
read_integer(const redisReply *reply, int64 least, int64 greatest, int64 *value)
{
	*value = reply->integer;
	return reply->type == REDIS_REPLY_INTEGER && *value >= least && *value <= greatest;
}

static bool
read_score(const redisReply *reply, double *score)
{
	char *end;

	if (reply->type != REDIS_REPLY_STRING || reply->len == 0)
		return false;
	*score = strtod(reply->str, &end);
	return end == reply->str + reply->len && isfinite(*score);
}

/* The item is copied, since the reply is about to be freed. */
static bool
read_item(const redisReply *reply, Text *item)
{
	if (reply->type != REDIS_REPLY_STRING || reply->len > MAX_ITEM_BYTES)
		return false;
	*item = (Text){memcpy(palloc(reply->len), reply->str, reply->len), (int) reply->len};
	return text_is_name(*item);
}

static bool
is_range_asked_for(RankingQuestion question, int64 size, int64 first, int64 count)
{
	if (question.kind == ASK_AROUND)
		return count <= 2 * question.count + 1;
	return count == Max(0, Min(question.count, size - question.skip)) &&
	       (count == 0 || first == question.skip);
}

static bool
read_range(redisReply *const *parts, RankingQuestion question, RankingAnswer *answer)
{
	const redisReply *rows = parts[RANGE_ROWS];
	int64 count = (int64) rows->elements / 2;
	int64 first;
	int64 rank;

	if (rows->type != REDIS_REPLY_ARRAY || rows->elements % 2 != 0 ||
	    !read_integer(parts[RANGE_FIRST], 0, answer->size - count, &first) ||
	    !read_integer(parts[RANGE_RANK], count > 0, first + 1, &rank) ||
	    !is_range_asked_for(question, answer->size, first, count))
		return false;

	answer_allocate(answer, count);
	for (int64 i = 0; i < count; i++)
	{
		Entry *entry = &answer->entries[i];

		*entry = (Entry){.place = first + 1, .rank = rank};
		if (!read_item(rows->element[2 * i], &entry->item) ||
		    !read_score(rows->element[2 * i + 1], &entry->score))
			return false;
		if (i > 0)
			entry_follow(entry, entry - 1);
	}
	return true;
}

static bool
read_items(const redisReply *rows, RankingQuestion question, RankingAnswer *answer)
{
	int64 index = -1;

	if (rows->type != REDIS_REPLY_ARRAY || rows->elements % ROW_PARTS != 0)
		return false;

	answer_unranked(answer, question);
	for (size_t i = 0; i < rows->elements; i += ROW_PARTS)
	{
		redisReply *const *row = rows->element + i;

		if (!read_integer(row[ROW_INDEX], index + 1, question.count - 1, &index))
			return false;

		Entry *entry = &answer->entries[index];

		if (!read_score(row[ROW_SCORE], &entry->score) ||
		    !read_integer(row[ROW_RANK], 1, answer->size, &entry->rank) ||
		    !read_integer(row[ROW_PLACE], question.kind == ASK_PLACES ? entry->rank : 0,
		                  answer->size, &entry->place))
			return false;
	}
	return true;
}

uint64
reply_to_answer(const redisReply *reply, RankingQuestion question, RankingAnswer *answer)
{
	bool by_item = asks_for_items(question);
	redisReply *const *parts = reply->element;

	if (reply->type != REDIS_REPLY_ARRAY ||
	    reply->elements != (by_item ? ITEMS_PARTS : RANGE_PARTS) ||
	    parts[PART_GENERATION]->type != REDIS_REPLY_STRING ||
	    !read_integer(parts[PART_SIZE], 0, PG_UINT32_MAX, &answer->size))
		return 0;
	if (by_item ? !read_items(parts[ITEMS_ROWS], question, answer)
	            : !read_range(parts, question, answer))
		return 0;
	return strtou64(parts[PART_GENERATION]->str, NULL, 10);
}
