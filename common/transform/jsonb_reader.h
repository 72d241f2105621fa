/* Turns a message into jsonb, as tolerantly as the decoder would read it. */
#ifndef RANKING_JSONB_READER_H
#define RANKING_JSONB_READER_H

#include "nodes/pg_list.h"

#include "common/base/text.h"

/*
 * Returns a Jsonb for each value in a text of UTF-8, in the current context, or NIL if it is not
 * valid JSON. A value that jsonb can't hold becomes null, and a member with such a name is left
 * out. Call encoding_prepare first.
 */
extern List *jsonb_read_all(Text json);

#endif
