/*
 * SQL from C, with typed arguments and plans that are kept.
 *
 *     query_active("SELECT name FROM ranking._board WHERE id = $1", ARG_INT32(id));
 *
 * The SQL must be a string constant: its address is the key to its plan.
 */
#ifndef RANKING_QUERY_H
#define RANKING_QUERY_H

#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/base/text.h"

typedef struct Argument
{
	Datum value;
	Oid type;
	bool isnull;
} Argument;

#define ARG(type, datum) ((Argument){(datum), (type), false})
#define ARG_NULL(type) ((Argument){0, (type), true})
#define ARG_BOOL(value) ARG(BOOLOID, BoolGetDatum(value))
#define ARG_INT32(value) ARG(INT4OID, Int32GetDatum(value))
#define ARG_INT64(value) ARG(INT8OID, Int64GetDatum(value))
#define ARG_TIME(value) ARG(TIMESTAMPTZOID, TimestampTzGetDatum(value))
#define ARG_STRING(value) ARG(TEXTOID, CStringGetTextDatum(value))
#define ARG_TEXT(value) ARG(TEXTOID, text_to_datum(value))
#define ARG_BYTES(value) ARG(BYTEAOID, bytes_to_datum(value))

/* The state that query_end restores. */
typedef struct QueryScope
{
	Oid user;
	int security_context;
	int guc_level;
} QueryScope;

/*
 * Queries run between these two calls, as the extension's owner and under a pinned search_path.
 * Scopes nest. The current memory context is never changed, and rows last until the scope ends or
 * rows_free is called. A worker's transactions are already inside a scope.
 */
extern QueryScope query_begin(void);
extern void query_end(QueryScope scope);

/*
 * Makes plans use indexes until the end of the scope. Otherwise a plan made while a table was small
 * would be kept after a bulk load, and would scan the whole table for each row wanted.
 */
extern void query_insist_on_indexes(void);

typedef struct Rows
{
	SPITupleTable *table; /* NULL if the statement returns none */
	int64 count;          /* rows returned or changed */
} Rows;

/* Takes the place of the oldest row's id when there are no rows. */
#define NO_ROW PG_INT64_MAX

extern Rows query_run(const char *sql, bool read_only, const Argument *arguments, int count);

#define QUERY_ARGUMENTS(...)                                                                       \
	(Argument[]){__VA_ARGS__}, (int) (sizeof((Argument[]){__VA_ARGS__}) / sizeof(Argument))

/* Runs a SELECT under the active snapshot. Such queries agree, and miss later writes. */
#define query_active(sql, ...) query_run("" sql, true, QUERY_ARGUMENTS(__VA_ARGS__))

/* Runs any statement, under a fresh snapshot that sees this transaction's writes. */
#define query_fresh(sql, ...) query_run("" sql, false, QUERY_ARGUMENTS(__VA_ARGS__))

extern void rows_free(Rows rows);

/* Rows and columns count from 0. A null reads as 0, or as NULL from rows_string. */
extern bool rows_null(Rows rows, int64 row, int column);
extern Datum rows_datum(Rows rows, int64 row, int column);
extern char *rows_string(Rows rows, int64 row, int column);
extern char *rows_utf8(Rows rows, int64 row, int column); /* whatever the database's encoding */

#define rows_bool(rows, row, column) DatumGetBool(rows_datum(rows, row, column))
#define rows_int32(rows, row, column) DatumGetInt32(rows_datum(rows, row, column))
#define rows_int64(rows, row, column) DatumGetInt64(rows_datum(rows, row, column))
#define rows_time(rows, row, column) DatumGetTimestampTz(rows_datum(rows, row, column))

/*
 * Returns the OID of a relation in schema ranking, or InvalidOid if the extension is not installed.
 */
extern Oid extension_table(const char *name);

/* The version of the installed SQL, or NULL if the extension is not installed. */
extern char *extension_version(void);

#endif
