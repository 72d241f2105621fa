/* Follows one source table. Every call but the questions needs a transaction. */
#ifndef RANKING_TABLE_FEED_H
#define RANKING_TABLE_FEED_H

#include "common/storage/sources.h"
#include "worker/orders/orders.h"

typedef struct TableFeed TableFeed;

/* It lives in the current context, and the source must last as long. */
extern TableFeed *table_feed_create(Worker *worker, const StoredSource *source);

/* Looks at the table and its log, and takes what is there now as the mark to be reached. */
extern void table_feed_mark(TableFeed *feed);

/* Counts some rows, if there are any. Returns whether more could be counted at once. */
extern bool table_feed_count(TableFeed *feed, Counter *counter, Counts *counts);

/* Takes back some of the rows that have gone unlogged. Call it after counter_take. */
extern void table_feed_sweep(TableFeed *feed, Orders *orders);

/* Whether it has work that can be done now, besides changes of which it has not heard. */
extern bool table_feed_is_ready(const TableFeed *feed);
extern bool table_feed_is_scanning(const TableFeed *feed);

/* These return NULL if there is nothing to say. A stopped source has no obstacle. */
extern const char *table_feed_obstacle(const TableFeed *feed); /* to reaching its mark */
extern const char *table_feed_failure(const TableFeed *feed);  /* why changes can't be counted */
extern const char *table_feed_trouble(const TableFeed *feed);  /* for the status */

#endif
