/*
 * Inserts rows into one of the extension's tables without parsing or planning, which is several
 * times as fast as an INSERT and needs no privilege on the table.
 *
 * Indexes, CHECK and NOT NULL constraints, and the defaults of columns that are not named all work
 * as they do for INSERT. Triggers do not fire, so foreign keys are not checked.
 */
#ifndef RANKING_INSERT_H
#define RANKING_INSERT_H

typedef struct InsertColumn
{
	const char *name;
	Oid type;
} InsertColumn;

typedef struct Inserter Inserter;

/* Locks the table until the transaction ends. It is an ERROR if the table lacks a column. */
extern Inserter *inserter_open(Oid table, const InsertColumn *columns, int count);

/* The arrays have an element for each column that was named, in that order. */
extern void inserter_add(Inserter *inserter, const Datum *values, const bool *nulls);

extern void inserter_close(Inserter *inserter);

#endif
