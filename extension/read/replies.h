/* Turns the replies of the readers' scripts into answers. */
#ifndef RANKING_REPLIES_H
#define RANKING_REPLIES_H

#include <hiredis.h>

#include "extension/read/answer.h"

/*
 * Fills in the answer's size and entries, in the current memory context, and returns the generation
 * of the set. Returns 0 if the reply is anything but a well-formed answer to this question.
 */
extern uint64 reply_to_answer(const redisReply *reply, RankingQuestion question,
                              RankingAnswer *answer);

#endif
