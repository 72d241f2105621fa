/* Messages that reach the worker through PostgreSQL: from record(), and rejected ones retried. */
#ifndef RANKING_INBOX_H
#define RANKING_INBOX_H

/*
 * In the committing transaction: deletes a bounded number of the oldest messages and passes them to
 * ingest. Returns the id of the oldest one left, or PG_INT64_MAX.
 */
extern int64 inbox_drain(void);

/* In a transaction: 0 if there is no message, or else an id that none of them is above. */
extern int64 inbox_newest(void);

#endif
