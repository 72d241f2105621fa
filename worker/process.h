/* How the launcher, its scanners and the workers connect to a database. */
#ifndef RANKING_PROCESS_H
#define RANKING_PROCESS_H

/* Sets up signals and settings too. InvalidOid connects to the shared catalogs only. */
extern void process_connect(Oid database);

#endif
