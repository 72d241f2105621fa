/* A board's settings and signals, as C reads them. */
#ifndef RANKING_BOARD_H
#define RANKING_BOARD_H

#include "common/scoring/calendar.h"
#include "nodes/pg_list.h"
#include "utils/timestamp.h"

/* Weights, carry, scale and line values are whole numbers of millionths. */
#define MILLION INT64CONST(1000000)

/* In the order of ranking._line_values. */
typedef enum LineValue
{
	VALUE_COUNT,
	VALUE_QUANTITY,
	VALUE_AMOUNT,
	VALUE_LOG_AMOUNT,
	VALUE_PEOPLE
} LineValue;

typedef struct Signal
{
	const char *name; /* lower case, trimmed */
	int64 weight;
	int64 scale;
	int id; /* 1 to 32767, never reused within a board */
	LineValue value;
	int reverses;  /* the id of the signal that it is paired with, or 0 */
	bool reversal; /* takes the absolute value of quantity and amount */
	bool keeps_people;
	bool is_reversed;
	bool remembers_users; /* it keeps people, or is paired with a signal that does */
} Signal;

#define MAX_ATTRIBUTES 8
#define MAX_ATTRIBUTE_BYTES 64

/* A property of events, such as their country. */
typedef struct Attribute
{
	int id; /* never reused within a board */
	const char *name;
} Attribute;

typedef struct Board
{
	int32 id;
	const char *name;
	int64 revision;   /* moves with every change to the board, its signals or its sources */
	int64 rescorings; /* how many of those changes left counting as it was */
	bool active;      /* neither paused nor a copy that has yet to be resumed */
	const Zone *zone;
	const char *zone_name;
	Interval retention;
	Interval hourly_retention;
	TimestampTz daily_floor; /* totals before these are gone, even if retention grows */
	TimestampTz hourly_floor;
	TimestampTz minutes_from; /* since when five-minute totals are kept */
	const char *owner;        /* how stamps in Redis name this board of this database */
	uint64 id_seed;
	Interval id_retention;
	int64 id_limit;
	Interval order_retention;
	TimestampTz order_floor; /* orders kept from before this are gone, even if that grows */
	bool blocks_users;       /* it has rows in blocked_users */
	int signal_count;
	Signal *signals;
	List *lists; /* of RankingList, beginning with its own ranking */
	int attribute_count;
	Attribute attributes[MAX_ATTRIBUTES]; /* in order of id */
	int overflow_day_count;
	TimestampTz *overflow_days; /* the starts of the days that had too many combinations */
} Board;

extern const Signal *board_signal(const Board *board, int id);       /* NULL if it was dropped */
extern const Attribute *board_attribute(const Board *board, int id); /* likewise */

extern bool board_keeps_people(const Board *board);

/* Events before this are too old to count. */
extern TimestampTz board_counts_from(const Board *board, TimestampTz now);

/* Returns the start of the oldest window of that unit that is within retention at that time. */
extern TimestampTz board_retains_from(const Board *board, Period unit, TimestampTz now);

#endif
