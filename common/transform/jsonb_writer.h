/* Writes a transform's result as JSON for the decoder. */
#ifndef RANKING_JSONB_WRITER_H
#define RANKING_JSONB_WRITER_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* Appends the value on one line, in the database's encoding. */
extern void jsonb_write(StringInfo json, const Jsonb *value);

#endif
