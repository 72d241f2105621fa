/* Counts the commonest types among a source's ignored events, in bounded space. */
#ifndef RANKING_IGNORED_H
#define RANKING_IGNORED_H

#include "common/decode/decoder.h"

typedef struct IgnoredTypes IgnoredTypes;

/* Loading and saving need a transaction. */
extern IgnoredTypes *ignored_load(int32 source_id);
extern void ignored_note(IgnoredTypes *types, const Event *event);
extern void ignored_save(IgnoredTypes *types);

#endif
