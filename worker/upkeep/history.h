/* Has history written when it is due, and then deletes expired totals, a short step at a time. */
#ifndef RANKING_HISTORY_H
#define RANKING_HISTORY_H

#include "worker/worker.h"

typedef struct HistoryWriter HistoryWriter;

/* The writer lasts as long as the process. */
extern HistoryWriter *history_writer_create(Worker *worker);

/* Tells it that a window has closed, or that the clock has jumped. */
extern void history_writer_note_turn(HistoryWriter *writer);

extern bool history_writer_is_due(const HistoryWriter *writer);

/*
 * Does one step, outside any transaction. The caller must first store all that has been counted,
 * or a window could expire just before events are added to it.
 */
extern void history_writer_step(HistoryWriter *writer);

#endif
