/*
 * Writes chosen columns of a row as a JSON object, as to_json would. It differs in that it calls no
 * cast, since a cast is a user's code: a value of a user's own type is written as its text.
 */
#ifndef RANKING_ROW_JSON_H
#define RANKING_ROW_JSON_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct RowWriter RowWriter;

/* Takes the numbers of the columns, as a list of integers. */
extern RowWriter *row_writer_create(TupleDesc description, const List *columns);

/*
 * Appends the row in UTF-8. No row raises an ERROR: one that cannot be written comes out as a
 * message that the decoder rejects. It leaves garbage in the current memory context.
 */
extern void row_json_append(StringInfo out, RowWriter *writer, HeapTuple row);

#endif
