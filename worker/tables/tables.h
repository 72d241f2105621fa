/* The stage that counts the rows of a board's source tables, on the main thread. */
#ifndef RANKING_TABLES_H
#define RANKING_TABLES_H

#include "worker/orders/orders.h"

typedef struct Tables Tables;

/* Takes a list of StoredSource, which must last. It needs a transaction and a lasting context. */
extern Tables *tables_create(Worker *worker, const List *sources, IdSet *ids, Orders *orders);

/* In a transaction: takes what the tables and their logs hold now as the marks to be reached. */
extern void tables_mark(Tables *tables);

/* In the committing transaction: counts rows for a bounded time. */
extern void tables_drain(Tables *tables, Counts *counts);

/* Whether a commit now would get on with a scan, or with changes that are known to be waiting. */
extern bool tables_are_ready(const Tables *tables);

/* Whether a table is being read from end to end, which is a backlog. */
extern bool tables_are_scanning(const Tables *tables);

/* Returns what keeps the marks from being reached, or NULL if they are. */
extern const char *tables_obstacle(const Tables *tables);

/* Returns why changes are waiting that will not be counted until someone acts, or NULL. */
extern const char *tables_failure(const Tables *tables);

/* Returns why a source is stopped, even if no changes are waiting, or else an empty string. */
extern const char *tables_warning(const Tables *tables);

/* Shows any trouble in the status, and returns the work for the watchdog. */
extern Work tables_report(Tables *tables);

#endif
