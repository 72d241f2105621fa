/* What all of the extension's background processes have in common. */
#ifndef RANKING_BACKGROUND_H
#define RANKING_BACKGROUND_H

#include "postmaster/bgworker.h"

/* Describes a process that runs the named function of this library, and is not restarted. */
extern BackgroundWorker background_process(const char *type, const char *function);

#endif
