/* How the extension's background processes are started, and connect to a database. */
#ifndef RANKING_PROCESS_H
#define RANKING_PROCESS_H

#include "postmaster/bgworker.h"

/*
 * Starts a process, whose start and end will set the caller's latch. If no slot is free it returns
 * false, and asks a transform to give one up, so the caller should try again within a second.
 */
extern bool process_start(BackgroundWorker *description, Datum argument,
                          BackgroundWorkerHandle **handle);

/* Sets up signals and settings too. InvalidOid connects to the shared catalogs only. */
extern void process_connect(Oid database);

#endif
