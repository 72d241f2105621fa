/* The process that starts a worker for each active board, in any database. */
#ifndef RANKING_LAUNCHER_H
#define RANKING_LAUNCHER_H

extern void launcher_register(void);

/* How every one of our processes begins. An invalid database gives the shared catalogs only. */
extern void process_connect(Oid database);

#endif
