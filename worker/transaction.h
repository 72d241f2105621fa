/* The worker's first transaction. worker.h declares the rest. */
#ifndef RANKING_TRANSACTION_H
#define RANKING_TRANSACTION_H

#include "worker/worker.h"

/* Waits while the installed SQL is of another version. Exits unless the board is active. */
extern const Board *transaction_load_board(Worker *worker, int32 board_id);

#endif
