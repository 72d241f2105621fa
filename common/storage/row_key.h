/*
 * A row's primary key as text, such as (17) or (17,blue). One value always gives the same text,
 * whatever the session's settings. A comma, a backslash or a control character in a value is
 * written as \xNN, and so is any byte beyond ASCII unless the database's encoding is UTF-8.
 */
#ifndef RANKING_ROW_KEY_H
#define RANKING_ROW_KEY_H

#include "access/htup.h"
#include "lib/stringinfo.h"
#include "utils/relcache.h"

#include "common/base/text.h"

typedef struct PrimaryKey
{
	Oid constraint;
	Oid index;
	int count; /* 0 if the table has no primary key */
	AttrNumber columns[INDEX_MAX_KEYS];
	Oid types[INDEX_MAX_KEYS]; /* with domains resolved */
} PrimaryKey;

extern PrimaryKey primary_key_of(Relation table);

/* This runs no code that a user without superuser rights could have written. */
extern void row_key_append(StringInfo out, const PrimaryKey *key, HeapTuple row, TupleDesc columns);

/* Gives a value for each column. It is an ERROR if the text is not of a key with these types. */
extern void row_key_parse(Text text, const PrimaryKey *key, Datum *values);

/* Gives the settings by which values are written their standard values, at the current GUC level.
 */
extern void pin_output_settings(void);

#endif
