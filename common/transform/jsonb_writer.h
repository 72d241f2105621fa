/* Writes a transform's result as JSON for the decoder. */
#ifndef RANKING_JSONB_WRITER_H
#define RANKING_JSONB_WRITER_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* Appends the value on one line, in the database's encoding. Past 8 MiB in all, it is an ERROR. */
extern void jsonb_write(StringInfo json, const Jsonb *value);

#endif
