/*
 * A short-lived process that writes a board's history. One window of a long period can take seconds
 * to score, and the worker must not stop counting for that long.
 */
#ifndef RANKING_HISTORY_PROCESS_H
#define RANKING_HISTORY_PROCESS_H

#include "common/storage/shared.h"

typedef struct HistoryProcess HistoryProcess;

typedef struct HistoryOutcome
{
	bool has_more;
	char error[TROUBLE_BYTES]; /* empty if there was none */
} HistoryOutcome;

/* Outside any transaction. Returns NULL if the server has no room for another process. */
extern HistoryProcess *history_process_start(int32 board_id);

extern bool history_process_has_ended(const HistoryProcess *process);

/* Returns 0 unless it is running. */
extern pid_t history_process_pid(const HistoryProcess *process);

/* Frees a process that has ended. */
extern HistoryOutcome history_process_collect(HistoryProcess *process);

#endif
