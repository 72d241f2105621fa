/* The worker's loop, which owns the stages and hands each one's results to the next. */
#ifndef RANKING_PIPELINE_H
#define RANKING_PIPELINE_H

#include "worker/worker.h"

extern void pipeline_run(Worker *worker) __attribute__((noreturn));

#endif
