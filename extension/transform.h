/* Transforms in the caller's own session. */
#ifndef RANKING_EXTENSION_TRANSFORM_H
#define RANKING_EXTENSION_TRANSFORM_H

#include "common/decode/message.h"
#include "common/scoring/board.h"

/*
 * Gives a message the payload, or the fault, that it would get from a source's transform if the
 * current user had set that. It is an ERROR if the user could not.
 */
extern void transform_try(const char *name, const Board *board, Message *message);

#endif
